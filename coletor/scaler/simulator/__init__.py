"""Replay a load against the policies that the scaler itself runs."""
