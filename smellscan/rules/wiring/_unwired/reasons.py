"""Why code that no shipped code names is spared all the same."""

from smellscan.core.exemption import Reason


class Spared(Reason):
    """See the rule's page."""

    PUBLIC = "public-name"
    ENTRY_POINT = "entry-point"
    CONVENTION = "loaded-by-convention"
    STRING = "named-by-string"
    FILE = "named-by-file"
    COMPUTED = "computed-name"
    FOLDER = "folder-of-plugins"
    REGISTERED = "may-be-registered"
    INTERFACE = "interface-method"
    TEST_SUPPORT = "test-support"
    DEPRECATED = "deprecated"
    SMALL = "small-island"
