"""What some work consulted, as a Bloom filter: files, index keys, and aspects of files.

The work may be stale only if its mask meets a change, so a collision costs time, never truth.
"""

from functools import lru_cache
from zlib import crc32

from smellscan.facts.sections import TOP

Mask = int
ANY_CHANGE: Mask = 1  # met by every change
FILE_LIST: Mask = 2  # met when a file comes or goes
OUT_OF_STEPS: Mask = 4  # an analysis gave up; as a bit, this reaches all that use its answer
EVERYTHING: Mask = -1  # the change that meets every mask

# What most answers consult gets the low bits, so that most masks stay short.
_STEMS = range(3, 512)
_FILES = range(_STEMS.stop, _STEMS.stop + 2039)
# Of the first kind of aspect an edit changes many and a check reads few. The second is the reverse.
_SCANT = range(_FILES.stop, _FILES.stop + 8191)
_AMPLE = range(_SCANT.stop, _SCANT.stop + 2039)
_KEYS = range(_AMPLE.stop, _AMPLE.stop + 4093)
_COPIES = range(_KEYS.stop, _KEYS.stop + 1021)
_INPUTS = range(_COPIES.stop, _COPIES.stop + 2039)
ASPECTS: Mask = (1 << _AMPLE.stop) - (1 << _SCANT.start)  # these count only with a file's bit
_BELOW_ASPECTS: Mask = (1 << _SCANT.start) - 1
_BIT_COUNTS = {_SCANT: 6, _AMPLE: 2, _KEYS: 4}
_IN_FILE_BITS = (".py", ".pyi", ".toml", ".cfg", ".ini")
_SCATTER = 0x9E3779B97F4A7C15F39CC0605CEDC835  # a CRC of like names is alike
_FAMILY_LETTERS = 3


@lru_cache(maxsize=8192)
def file_mask(path: str) -> Mask:
    """The bit of a project file. Templates and data, however many, meet no module's."""
    return _bit(path, _FILES if path.endswith(_IN_FILE_BITS) else _INPUTS)


@lru_cache(maxsize=4096)
def key_mask(key: str) -> Mask:
    """The bits of the set of files that hold an index key."""
    return _bit(key, _STEMS) if key.startswith("stem:") else _bits(key, _KEYS)


@lru_cache(maxsize=8192)
def own_copies_mask(path: str) -> Mask:
    """The bit of the copy keys that a file holds or probes for."""
    return _bit(path, _COPIES)


def section_mask(path: str, section: str) -> Mask:
    """The aspect that is one of a file's `facts.sections`."""
    return _bits(f"{path}\0{section}", _AMPLE)


def header_mask(path: str, section: str, name: str) -> Mask:
    """The aspect that is the header of a loose definition in a module or class."""
    return _bits(f"={path}\0{section}\0{name}", _AMPLE)


def lack_mask(section: str, name: str) -> Mask:
    """The aspect that is the lack of a name in a module, or in a class, of whichever file."""
    return _lack_mask(section == TOP, name)


@lru_cache(maxsize=4096)  # scopes keep these, and many lack the same names
def _lack_mask(is_top: bool, name: str) -> Mask:
    return _bits("-" + name, _SCANT if is_top else _AMPLE)


def listing_mask(path: str, section: str) -> Mask:
    """The aspect that is the list of a module's or class's statements."""
    return _bits(f"{path}\0{section}\0", _SCANT)


def text_mask(path: str) -> Mask:
    """The aspect that every edit of a file changes."""
    return _bits(path, _SCANT)


def holders_mask(key: str) -> Mask:
    """The aspect that is the list of scopes with an index key, in whichever file."""
    return _bits("@" + key, _SCANT)


def presence_mask(key: str) -> Mask:
    """The aspect that is whether an index key has any scope at all, in whichever file."""
    return _bits("?" + key, _SCANT)


def kind_mask(path: str, key: str) -> Mask:
    """The aspect that is a file's index keys of one kind, with their scopes."""
    return _bits(f"@{path}\0{key.partition(':')[0]}", _SCANT)


def mention_mask(name: str) -> Mask:
    """The aspect that is the loose definitions whose headers spell a name, in whichever file."""
    return _bits("~" + name, _SCANT)


def summary_mask(path: str, key: str) -> Mask:
    """The bits of one of a file's `summaries`, and those of the same question about any file."""
    return file_mask(path) | _bits("+" + key, _AMPLE) | _bits("+" + key[len(path) :], _SCANT)


def family_mask(path: str, key: str) -> Mask:
    """The aspect that is the keys which start as one does; if it is short, all of its kind."""
    length = key.find(":") + 1 + _FAMILY_LETTERS
    return holders_mask(key[:length] + "...") if length <= len(key) else kind_mask(path, key)


def without_aspects(mask: Mask) -> Mask:
    """A shorter mask for tests that go by whole files. Far fewer of these differ."""
    return mask >> _AMPLE.stop << _SCANT.start | mask & _BELOW_ASPECTS


def packed(mask: Mask) -> bytes:
    """A mask as it is stored."""
    return mask.to_bytes((mask.bit_length() + 7) // 8)


def _bit(name: str, region: range) -> Mask:
    return 1 << region[crc32(name.encode(errors="replace")) % len(region)]


def _bits(name: str, region: range) -> Mask:
    """Several, which count only together. Fewer where a check may read thousands."""
    number, mask = crc32(name.encode(errors="replace")) * _SCATTER >> 48, 0
    for _ in range(_BIT_COUNTS[region]):
        number, place = divmod(number, len(region))
        mask |= 1 << place
    return mask << region.start
