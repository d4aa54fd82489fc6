"""What a tiling needs to know about a chip."""

from dataclasses import asdict, dataclass
from typing import Any

from platform_profiles.errors import whole

MAX_CORES = 65535
MAX_UB_BYTES = 2**24
CUBE_FIGURES = ("cube_cores", "l1_bytes", "l0a_bytes", "l0b_bytes", "l0c_bytes", "bias_table_bytes")


@dataclass(frozen=True)
class Platform:
    """One chip. `cores` and `ub_bytes` are what the platform query reports to a tiling function."""

    name: str
    family: str
    arch: int
    cores: int
    ub_bytes: int
    block_bytes: int = 32
    l2_bytes: int | None = None
    memory_bytes: int | None = None
    freq_mhz: int | None = None
    has_datacopypad: bool = True
    supports_bf16: bool = True
    # The cube unit: `GetCoreNumAic`, and one core's memories. None where the chip has none, or it is unknown.
    cube_cores: int | None = None
    l1_bytes: int | None = None
    l0a_bytes: int | None = None
    l0b_bytes: int | None = None
    l0c_bytes: int | None = None
    bias_table_bytes: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "cores", whole(self.cores, "platform.cores", 1, MAX_CORES))
        object.__setattr__(self, "ub_bytes", whole(self.ub_bytes, "platform.ub_bytes", 1, MAX_UB_BYTES))
        for name in CUBE_FIGURES:
            if (figure := getattr(self, name)) is not None:
                most = MAX_CORES if name == "cube_cores" else MAX_UB_BYTES
                object.__setattr__(self, name, whole(figure, f"platform.{name}", 1, most))

    def __setstate__(self, state: dict[str, object]) -> None:
        """A pickle of the first release has no cube figures, and takes those of the chip of its name."""
        from platform_profiles.chips import table  # which builds on this module

        known = table().get(str(state["name"]))
        self.__dict__.update({name: getattr(known, name, None) for name in CUBE_FIGURES} | state)

    def __hash__(self) -> int:
        # Every plan looks its platform up in a cache, so hash only what usually differs.
        return hash((self.name, self.cores, self.ub_bytes))

    @property
    def system_workspace_bytes(self) -> int:
        """What `GetLibApiWorkSpaceSize` returns."""
        return (16 if self.arch in (2201, 3510) else 2) * 2**20

    def allocated_bytes(self, tensor_bytes: int) -> int:
        """What `aclrtMalloc` reserves for a tensor: whole 32 B blocks, and one more before arch 3510."""
        return -(-tensor_bytes // 32) * 32 + (0 if self.arch == 3510 else 32)

    def summary(self) -> dict[str, Any]:
        """The form that a result names its platform in. `get` takes it back."""
        return {"name": self.name, "cores": self.cores, "ub_bytes": self.ub_bytes}

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "system_workspace_bytes": self.system_workspace_bytes}
