"""A second reader of bundles, which knows only what docs/bundle-format.md says."""

import hashlib
import struct

# The id of a section, the layout of its records after the origin, and how many texts start them.
TABLES = {
    "settings": (3, "I", 0),
    "params": (4, "III", 3),
    "paths": (5, "IIIQ", 1),
    "search": (6, "I", 1),
    "guards": (7, "IIIII", 2),
    "hosts": (8, "IIIII16sIIQIIQ", 1),
    "listens": (9, "I", 0),
    "variables": (12, "III", 2),
    "syscalls": (13, "II", 1),
    "limits": (14, "IQI4x", 0),
    "images": (33, "II", 2),
    "places": (34, "II", 2),
    "workdirs": (35, "I", 1),
}


class Bundle:
    def __init__(self, data):
        self.data = data
        magic, checksum, version, self.arch, size, count = struct.unpack_from("<8s32s4I", data)
        assert (magic, version, size) == (b"AMBITBC\n", 1, len(data))
        assert checksum == hashlib.blake2b(data[40:], digest_size=32).digest()
        self.sections = {}
        offset = 56 + 8 * count
        for section, length in struct.iter_unpack("<II", data[56:offset]):
            self.sections[section] = data[offset:offset + length]
            offset += (length + 7) // 8 * 8
        assert offset == size

    def text(self, offset):
        texts = self.sections[1]
        return texts[offset:texts.index(0, offset)].decode()

    def table(self, name):
        section, layout, texts = TABLES[name]
        records = struct.iter_unpack("<4x" + layout, self.sections.get(section, b""))
        return [(*map(self.text, record[:texts]), *record[texts:]) for record in records]

    def meaning(self):
        return {name: self.table(name) for name in TABLES}

    def origins(self):
        """(used by, file, rule, reason, line, column), without the baseline's."""
        return [(user, self.text(file), self.text(rule), self.text(reason), line, column)
                for user, file, rule, reason, line, column
                in struct.iter_unpack("<6I", self.sections[2])][1:]
