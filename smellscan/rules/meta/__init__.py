"""Rules about the scan itself. The engine reports them."""
