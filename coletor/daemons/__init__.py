"""What runs beside the workers until it is stopped: mostly the services of a node on AWS."""
