"""boto3: clients and resources, which are made at run time from the service models."""
