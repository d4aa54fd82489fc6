"""How a folder's build files are read, as people write and save them. Nothing is compiled."""

import pytest

import platform_profiles
from tests.auditor.folders import write
from tiling import TilingError
from tiling.auditor.folder import Folder

A2 = platform_profiles.get("Ascend910B2")
OFF = "add_ops_compile_options(ALL OPTIONS --cce-auto-sync=off)"


def folder(root, cmake="", encoding="utf-8", **files):
    write(root, {"op_host/def.cpp": "", "op_kernel/CMakeLists.txt": ""} | files)
    (root / "op_kernel/CMakeLists.txt").write_bytes(cmake.encode(encoding))
    return Folder.at(root)


@pytest.mark.parametrize(
    ("cmake", "auto_sync"),
    [
        (OFF, False),
        (OFF.replace("ALL", "Add"), False),
        (OFF.replace("ALL", "Other"), True),
        (OFF.replace("OPTIONS", "COMPUTE_UNIT Ascend310P OPTIONS"), True),
        ('npu_op_kernel_options(kernels Add OPTIONS "-g;--cce-auto-sync=off")', False),
        (f"# {OFF}", True),
        (f"#[[\n{OFF}\n]]", True),
        ('if(NOT (A OR B))\nADD_KERNEL_SOURCES (OPTIONS "#(" # why (not)\n AUTO_SYNC False)\nendif()', False),
        ("add_kernel_sources(COMPUTE_UNITS ascend950 AUTO_SYNC false)", True),
    ],
)
def test_auto_sync(tmp_path, cmake, auto_sync):
    assert folder(tmp_path, cmake).auto_sync("Add", A2) is auto_sync


@pytest.mark.parametrize("encoding", ["utf-8-sig", "gbk"])
def test_a_file_from_windows(tmp_path, encoding):
    assert not folder(tmp_path, f"{OFF} # 关闭自动同步\r\n", encoding).auto_sync("Add", A2)


def test_utf_16_is_refused(tmp_path):
    with pytest.raises(TilingError, match="save it as UTF-8"):
        folder(tmp_path, OFF, "utf-16").auto_sync("Add", A2)


def test_macros_that_hold_for_every_build(tmp_path):
    cmake = """add_ops_compile_options(Add OPTIONS -DA -DB=2 -DC=${VALUE})
        add_ops_compile_options(Other OPTIONS -DD)
        if(DEBUG)
            add_ops_compile_options(ALL OPTIONS -DE)
        endif()
        add_ops_compile_options(ALL OPTIONS -DF=x)"""
    assert folder(tmp_path, cmake).kernel_macros("Add", A2) == {"A": "1", "B": "2", "F": "x"}


def test_each_operator_of_a_project_has_its_kernel(tmp_path):
    cmake = "".join(
        f"npu_op_kernel_sources(kernels OP_TYPE {name} KERNEL_DIR {name}_dir KERNEL_FILE main.cpp)\n"
        for name in ("Other", "Add")
    )
    files = {f"op_kernel/{name}_dir/main.cpp": "__global__" for name in ("Other", "Add")}
    source = folder(tmp_path, cmake, **files).kernel_source("Add", "add", A2)
    assert source == tmp_path / "op_kernel/Add_dir/main.cpp"


def test_a_chip_in_a_comment_is_not_the_default(tmp_path):
    source = '// AddConfig("ascend910b");\n/* AddConfig("ascend950") */ AddConfig("ascend310p");'
    files = {"op_host/def.cpp": source}
    assert folder(tmp_path, **files).default_platform().family == "Ascend310P"


@pytest.mark.parametrize(
    ("table", "macros"),
    [
        (None, {}),
        ('add="high_precision"', {"HIGH_PRECISION": "1"}),
        ("AddN=high_precision\n", {"HIGH_PERFORMANCE": "1"}),
        ("[modes]\r\n Add = high_precision,support_out_of_bound_index\r\n", {"HIGH_PRECISION": "1"}),
    ],
)
def test_the_vendors_repositories_build_for_a_mode(tmp_path, table, macros):
    files = {} if table is None else {"scripts/kernel/binary_config/all_ops_impl_mode.ini": table}
    assert folder(tmp_path, **files).kernel_macros("Add", A2) == macros
