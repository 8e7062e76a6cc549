"""Calls to AWS. boto3 is imported only when one is made."""
