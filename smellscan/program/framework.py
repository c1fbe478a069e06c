"""What a framework can tell the layers below it, which do not know its name."""


class Framework:
    """The base of the models in `smellscan.frameworks`."""
