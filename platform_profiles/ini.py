"""A CANN platform file, read to the same figures that the platform query gives."""

import os
import re

from platform_profiles.chips import table
from platform_profiles.errors import TilingError, show
from platform_profiles.files import read_text
from platform_profiles.profile import Platform

# Atlas A2 and A3 keep the top of UB and of L1 for messages between vector and cube cores.
RESERVED_BYTES = {"ascend910b": 256, "ascend910_93": 256}


def _entries(text: str) -> dict[tuple[str, str], tuple[str, int]]:
    """Each value and its line, by section and key.

    CANN keeps the first of two equal keys and has no continuation lines; configparser differs on both.
    """
    entries: dict[tuple[str, str], tuple[str, int]] = {}
    section = ""
    for number, raw in enumerate(text.split("\n"), 1):
        line = re.split("[#;]", raw, maxsplit=1)[0].strip()
        key, _, value = line.partition("=")
        if line.startswith("[") and line.endswith("]"):
            section = line[1:-1].strip().lower()
        elif value := value.strip().strip("\"'"):
            entries.setdefault((section, key.strip().lower()), (value, number))
    return entries


def from_ini(path: str | os.PathLike[str], encoding: str = "utf-8") -> Platform:
    """The chip described by a file of CANN's `platform_config` folder."""
    entries = _entries(read_text(path, "platform", 2**20, encoding))

    def has(section: str, key: str) -> bool:
        return (section.lower(), key.lower()) in entries

    def text(section: str, key: str) -> str:
        if not has(section, key):
            raise TilingError("platform", f"{path} has no {key} in [{section}]; is it a CANN platform file?")
        return entries[section.lower(), key.lower()][0]

    def number(section: str, key: str, low: int = 1) -> int:
        value = text(section, key)
        if not re.fullmatch("[0-9]{1,18}", value) or int(value) < low:
            where = f"{path}, line {entries[section.lower(), key.lower()][1]}"
            raise TilingError("platform", f"{where}: {key} must be a number from {low} up, not {show(value)}")
        return int(value)

    def optional(section: str, key: str) -> int | None:
        return number(section, key, 0) if has(section, key) else None

    name, family = text("version", "SoC_version"), text("version", "Short_SoC_version")
    # The files of CANN 8.1 have no NpuArch.
    arch = next((chip.arch for chip in table().values() if chip.family.lower() == family.lower()), None)
    if arch is None or has("version", "NpuArch"):
        arch = number("version", "NpuArch")
    core_types = text("SoCInfo", "core_type_list") if has("SoCInfo", "core_type_list") else ""
    split_cores = core_types.replace(" ", "").lower() == "cubecore,vectorcore"
    reserved, l1_size = RESERVED_BYTES.get(family.lower(), 0), optional("AICoreSpec", "l1_size")
    cube_key = "cube_core_cnt" if split_cores and has("SoCInfo", "cube_core_cnt") else "ai_core_cnt"
    return Platform(
        name="Ascend910B-gen1" if (name.lower(), arch) == ("ascend910b", 1001) else name,
        family=family,
        arch=arch,
        cores=number("SoCInfo", "vector_core_cnt" if split_cores else "ai_core_cnt"),
        ub_bytes=number("AICoreSpec", "ub_size") - reserved,
        block_bytes=number("AICoreSpec", "ubblock_size"),
        l2_bytes=optional("SoCInfo", "l2_size"),
        memory_bytes=optional("SoCInfo", "memory_size"),
        freq_mhz=optional("AICoreSpec", "cube_freq"),
        has_datacopypad=any(
            "intrinsic_data_move_pad" in (key, value.lower().partition("|")[0])
            for (_, key), (value, _) in entries.items()
        ),
        supports_bf16=optional("SoCInfo", "support_bf16") == 1,
        cube_cores=(optional("SoCInfo", cube_key) or None) if l1_size else None,
        l1_bytes=l1_size - reserved if l1_size else None,
        l0a_bytes=optional("AICoreSpec", "l0_a_size") or None,
        l0b_bytes=optional("AICoreSpec", "l0_b_size") or None,
        l0c_bytes=optional("AICoreSpec", "l0_c_size") or None,
        bias_table_bytes=optional("AICoreSpec", "bt_size") or None,
    )
