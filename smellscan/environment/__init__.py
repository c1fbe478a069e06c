"""What is installed: interpreters, distributions, stubs and service models."""
