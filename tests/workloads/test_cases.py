import ast
import csv
import io
import itertools
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tiling
from tests.app.test_cli import run
from tiling import TilingError
from tiling.workloads.cases import infer
from tiling.workloads.cases.literals import literal

KERNEL = [
    "testcase_name",
    "op_name",
    "input_shapes",
    "input_dtypes",
    "attributes",
    "output_shapes",
    "output_dtypes",
]
ACLNN = ["api_name", "tensor_view_shapes", "tensor_dtypes", "attributes", "output_tensor_indexes"]
TENSORS = ["Input Shapes", "Input Data Types", "Output Shapes", "Output Data Types"]
SUMMARY = ["Op Name", "OP Type", "Task Type", "Block Dim", *TENSORS]
DETAILS = ["Name", "Type", "Accelerator Core", "Block Num", *TENSORS]
ADD = ["a", "add", "((8, 3), (3,))", "('float16',)", "{}", "((8, 3),)", "('float16',)"]


def as_csv(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


def kernel_row(write, op, shapes, dtypes, attrs, outputs="ELEWISE", output_dtypes=""):
    (row,) = tiling.plan_cases(write([KERNEL, ["t", op, shapes, dtypes, attrs, outputs, output_dtypes]])).rows
    return row


def profile_row(write, op, shapes, dtypes, outputs, output_dtypes="FLOAT", core="AI_VECTOR_CORE"):
    cells = ["n", op, core, "40", f'"{shapes}"', dtypes, f'"{outputs}"', output_dtypes]
    (row,) = tiling.plan_cases(write([DETAILS, cells])).rows
    return row


X = np.arange(1, 25, dtype="float32").reshape(2, 3, 4) / 8
S, F, FI = X.shape, ("float32",), ("float32", "int32")
MASKED = {"begin": [1, 1], "end": [2, 0], "strides": [1, -1], "begin_mask": 1, "end_mask": 2}


@pytest.mark.parametrize(
    ("op", "shapes", "dtypes", "attrs", "expected"),
    [
        ("real_div", (S, S), F, {}, [X / X]),
        ("reduce_sum", (S, (1,)), FI, {"axes": [1]}, [X.sum(1)]),
        ("reduce_max", (S, (2,)), FI, {"AXES": (0, -1), "Keep_Dims": True}, [X.max((0, 2), keepdims=True)]),
        ("reduce_sum", (S, (0,)), FI, {"axes": []}, [X]),
        ("transpose", (S, (3,)), FI, {"perm": [1, 2, 0]}, [X.transpose(1, 2, 0)]),
        ("concat_d", ((S, S),), F, {"concat_dim": -1, "N": 2}, [np.concatenate([X, X], -1)]),
        ("concat_v2", ((S, S), ()), FI, {"concat_dim": 1}, [np.concatenate([X, X], 1)]),
        ("split", ((), S), FI[::-1], {"split_dim": 2, "num_split": 2}, np.split(X, 2, 2)),
        ("split_v", (S, (2,), ()), F, {"split_dim": 2, "size_splits": [-1, 1]}, np.split(X, [3], 2)),
        ("cast", (S,), F, {"dst_type": 1}, [X.astype("float16")]),
        ("slice", (S, (3,), (3,)), F, {"offsets": [1, 0, 1], "size": [1, -1, 2]}, [X[1:, :, 1:3]]),
        ("strided_slice", (S, (2,), (2,), (2,)), F, MASKED, [X[:2, 1::-1]]),
        ("exp", (S,), F, {"base": 2.0, "scale": 0.5, "shift": -1.0}, [2 ** (X * 0.5 - 1)]),
        ("log", (S,), F, {"base": 0.5, "scale": 3.0}, [-np.log2(X * 3)]),
        ("power", (S,), F, {"power": 2.0, "shift": 1.0}, [(X + 1) ** 2]),
        ("muls", S, "float32", {"value": -1.5}, [X * -1.5]),
        ("axpy", (S, S), F, {"alpha": 0.25}, [X * 1.25]),
        ("ones_like", (S,), F, {}, [np.ones_like(X)]),
        ("softmax_v2", (S,), F, {"axes": [1]}, [np.exp(X) / np.exp(X).sum(1, keepdims=True)]),
    ],
)
def test_a_kernel_case_computes_what_the_vendor_means(write, op, shapes, dtypes, attrs, expected):
    row = kernel_row(
        write, op, shapes, repr(dtypes), attrs, [[y.shape for y in expected]], [str(expected[0].dtype)]
    )
    assert row.skipped is None
    outputs = tiling.simulate(row.plan, [X] * len(row.plan.inputs)).outputs
    for actual, wanted in zip(outputs, expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-5, atol=1e-6)


def test_mixed_floats_are_widened_and_a_bias_follows_its_format(write):
    row = kernel_row(write, "add", ((4,), ()), ("bfloat16", "float32"), {}, ((4,),), F)
    assert (row.plan.outputs, row.notes) == ([((4,), "float32")], ("planned as add(cast(x0, float32), x1)",))
    row = kernel_row(write, "bias_add", ((2, 3, 4, 3), (3,)), F, {"data_format": "NCHW"})
    assert row.plan.inputs[1].shape == (3, 1, 1)


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (("conv2d", (S, S), F, {}), "'conv2d' is not among the operators"),
        (
            ("abs", (S,), F, {}, ((2, 12),), F),
            "records the output float32[2, 12], but the plan gives float32[2, 3, 4]",
        ),
        (("cast", (S,), F, {"dst_type": 1}, (S,), F), "but the plan gives float16"),
        (("abs", (S,), F, {}, (S, S), F), "records 2 outputs, but the plan has 1"),
        (("cast", (S,), F, {"dst_type": 34}), "GE data type 34"),
        (("abs", (S,), F, {"odd": 1}), "abs has no attribute 'odd'"),
        (("abs", ((-1, 3),), F, {}), "unknown dimension"),
        (("add", (S, S), F * 3, {}), "3 dtypes for 2 tensors"),
        (("abs", "__import__('os').getcwd()", F, {}), "input_shapes: cannot read"),
        (("abs", "(" * 50_000, F, {}), "limit of 8"),
        (("abs", "1," * 100_000, F, {}), "field limit"),
    ],
)
def test_a_case_is_skipped_with_its_reason(write, cells, reason):
    row = kernel_row(write, *cells)
    assert (row.line, row.plan) == (2, None)
    assert reason in row.skipped


def test_aclnn_cases(write):
    rows = [
        ["aclnnCat", "(((3, 3), (3, 2)), (3, 5))", "('float16',)", "{'dim': -1}", "(1,)"],
        ["aclnnMean", "((8, 3), (8,))", "('float32',)", "{'dim': [1], 'keepDim': False, 'dtype': 0}", ""],
        ["aclnnInplaceAdd", "((8,), (1,))", "('float32',)", "{'alpha': 2}", "(0,)"],
        ["aclnnGather", "((8,), (2,), (2,))", "('float32', 'int64', 'float32')", "", "(-1,)"],
    ]
    cat, mean, add, gather = tiling.plan_cases(write([ACLNN, *rows])).rows
    assert (cat.plan.op, len(cat.plan.inputs), mean.plan.op) == ("concat", 2, "reduce_mean")
    assert add.plan.attrs["expr"] == "add(x0, x1 * 2)"
    assert "not among the operators" in gather.skipped


@pytest.mark.parametrize(
    ("cells", "attrs"),
    [
        (("Mul", "8,3;", "FLOAT;FLOAT", "8,3"), {}),
        (("Relu", "8,3;", "DT_FLOAT;DT_UNDEFINED", "8,3"), {}),
        (("Abs", "", "FLOAT", ""), {}),
        (("Cast", "8", "FLOAT", "8", "DT_BF16"), {"to": "bfloat16"}),
        (("Transpose", "2,3,4;3", "FLOAT;INT64", "4,2,3"), {"perm": (2, 0, 1)}),
        (("ReduceMean", "4,4,4;1", "FLOAT;INT64", "4,1,4"), {"axes": (1,), "keepdims": 1}),
        (("ReduceSum", "2,3,4;2", "FLOAT;INT64", "3"), {"axes": (0, 2), "keepdims": 0}),
        (("ConcatV2", "2,3;2,5;", "FLOAT;FLOAT;INT32", "2,8"), {"axis": 1}),
        (("SplitV", "2,8;2;", "FLOAT;INT64;INT32", "2,3;2,5", "FLOAT;FLOAT"), {"axis": 1, "split": (3, 5)}),
        (("GatherV2", "9,4;2,3;1", "FLOAT;INT64;INT64", "2,3,4"), {"axis": 0}),
        (("TopKV2", "4,90;", "FLOAT;INT32", "4,5;4,5", "FLOAT;INT32"), {"k": 5, "axis": 1}),
        (("Fill", "2;", "INT64;FLOAT", "5,6"), {"shape": (5, 6)}),
    ],
)
def test_a_profile_row_plans(write, cells, attrs):
    row = profile_row(write, *cells)
    assert (row.skipped, row.recorded_block_dim) == (None, 40)
    assert {name: row.plan.attrs[name] for name in attrs} == attrs


@pytest.mark.parametrize(
    ("cells", "reason"),
    [
        (("Transpose", "4,4,3;3", "FLOAT;INT64", "4,3,4"), "perm: is not recorded, and several values fit"),
        (("ReduceSum", "4,4;1", "FLOAT;INT64", "4"), "axes: is not recorded, and several values fit"),
        (("SoftmaxV2", "4,5", "FLOAT", "4,5"), "axis: is not recorded"),
        (("Slice", "9;1;1", "FLOAT;INT64;INT64", "4"), "starts: is not recorded"),
        (("Cast", "8", "FLOAT", "8", "INT32", "AI_CPU"), "ran on 'AI_CPU'"),
        (("Abs", "8", "FLOAT", "9", "N/A"), "records the output [9]"),
        (("Add", "N/A", "N/A", "N/A", "N/A"), "records no shapes"),
        (("Add", "8;8", "1769422848;FLOAT", "8"), "unknown dtype"),
    ],
)
def test_a_profile_row_is_not_guessed(write, cells, reason):
    row = profile_row(write, *cells)
    assert (row.plan, row.recorded_block_dim) == (None, 40)
    assert reason in row.skipped


def test_what_a_profile_leaves_out_is_noted(write):
    assert "alpha is not recorded" in profile_row(write, "LeakyRelu", "8", "FLOAT", "8").notes[0]
    assert "int32[2]" in profile_row(write, "TopKV2", "8;", "FLOAT;INT32", "2;2", "FLOAT;INT32").notes[-1]


def test_reduced_axes_are_inferred_exactly_when_one_set_fits():
    for x in itertools.product((1, 2, 3), repeat=4):
        fits = {}
        for axes in itertools.chain(*(itertools.combinations(range(4), n) for n in range(1, 5))):
            for keep in (False, True):
                y = np.empty(x).sum(axes, keepdims=keep).shape
                fits.setdefault(y, set()).add(frozenset(axis for axis in axes if x[axis] > 1))
        for y, sets in fits.items():
            if len(sets) > 1:
                with pytest.raises(TilingError, match="several"):
                    infer.reduced_axes(x, y)
            else:
                axes, keep = infer.reduced_axes(x, y)
                assert np.zeros(x).sum(tuple(axes), keepdims=keep).shape == y


def test_requests_in_csv_and_json_lines(write):
    inputs = [{"shape": [8, 3], "dtype": "fp16"}, {"shape": [8, 5], "dtype": "fp16"}]
    wanted = [
        tiling.plan("abs", [8, 2048], "fp16", "Ascend910B4", cores=2),
        tiling.plan("concat", inputs=inputs, attrs={"axis": 1}, platform="Ascend910B1"),
    ]
    table = [
        ["Op", "Shape", "dtype", "inputs", "axis", "cores", "platform", "owner"],
        ["abs", "8x2048", "fp16", "", "", "2.00E+00", "", "me"],
        ["concat", "", "", json.dumps(inputs), "1", "", "Ascend910B1"],
    ]
    result = tiling.plan_cases(write(table), platform="Ascend910B4")
    assert ([row.plan for row in result.rows], result.ignored_columns) == (wanted, ["owner"])

    first = {"name": "n", "op": "abs", "shape": [8, 2048], "dtype": "fp16", "cores": 2.0}
    second = {"op": "concat", "inputs": inputs, "attrs": {"axis": 1}, "platform": "Ascend910B1"}
    lines = [json.dumps(first), "", json.dumps(second), '{"op": ', "7", "{}", '{"op": "abs", "shap": 1}']
    rows = tiling.plan_cases(write("\r\n".join(lines), "r.jsonl"), "Ascend910B4").rows
    assert ([row.plan for row in rows[:2]], [row.line for row in rows]) == (wanted, [1, 3, 4, 5, 6, 7])
    for row, reason in zip(rows[2:], ("not valid JSON", "mapping", "op: missing", "shape"), strict=True):
        assert reason in row.skipped


def test_a_spreadsheet_changes_only_the_line_numbers(write):
    (clean,) = tiling.plan_cases(write([KERNEL, ADD])).rows
    rows = [["Operator", "Add, May"], [], [name.upper() for name in KERNEL[::-1]], [""] * 7, ADD[::-1]]
    (saved,) = tiling.plan_cases(write("\ufeff" + as_csv(rows, delimiter=";"))).rows
    assert clean.plan is not None
    assert (saved.line, saved.name, saved.plan) == (5, "a", clean.plan)


def test_a_broken_row_does_not_take_its_neighbours(write):
    text = 'op,shape,dtype\nabs,"8,fp16\nabs,8,fp16\nabs,8,3,fp16\nabs,9,fp16\n'
    rows = tiling.plan_cases(write(text)).rows
    assert [(row.line, row.status) for row in rows] == [
        (2, "skipped"),
        (3, "planned"),
        (4, "skipped"),
        (5, "planned"),
    ]


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-16-le"])
def test_another_encoding_is_named(write, encoding):
    path = write([KERNEL, ["加" if encoding == "gbk" else "a", *ADD[1:]]], encoding=encoding)
    status, _, error = run("cases", path)
    assert (status, "--encoding" in error) == (2, True)
    assert "1 planned" in run(f"cases --encoding {encoding}", path)[1]


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("", "a.csv", "is empty"),
        ("a,b\n1,2\n", "a.csv", "has no header"),
        ("Op Name,OP Type\nn,Add\n", "a.csv", "no column Input Shapes"),
        ("PK", "a.xlsx", "save the sheet as CSV"),
        ('[{"op": "abs"}]', "a.json", "one request on each line"),
    ],
)
def test_a_file_of_another_kind_is_refused(write, text, name, message):
    with pytest.raises(TilingError, match=message):
        tiling.plan_cases(write(text, name))


def test_simulation_finds_a_fault_and_says_what_is_too_large(write):
    path = write("op,shape,dtype,strategy\nabs,99,fp16,\nabs,99999999,fp16,\nreal,96x1024,complex64,cann\n")
    calls = []
    result = tiling.plan_cases(path, simulate=True, progress=lambda *call: calls.append(call))
    assert [row.simulated for row in result.rows] == ["passed", "no", "failed"]
    assert "too large, 399,999,996 B" in result.rows[1].not_simulated
    assert calls == [(1, 3), (2, 3), (3, 3)]
    status, out, _ = run("cases --simulate --json", path)
    assert (status, json.loads(out)) == (1, result.to_dict())


def test_the_table_sets_the_recorded_blocks_beside_ours(write):
    path = write([SUMMARY, ["[bold]\x1b[2J", "Abs", "AI_CORE", "7", '"8"', "FLOAT", '"8"', "FLOAT"]])
    status, out, _ = run("cases", path)
    header, row, _ = map(str.split, out.splitlines())
    assert (status, header[4:6], row[4:6], row[1]) == (
        0,
        ["block_dim", "recorded"],
        ["1", "7"],
        r"[bold]\x1b[2J",
    )


def test_text_stays_text_in_the_csv(write, tmp_path):
    names = ["=1+1", "+1", "-1", "@A1", "\t=1", "007", "加;=1"]
    lines = [json.dumps({"name": name, "op": "=cmd"}) for name in names]
    path, out = write("\n".join(lines), "r.jsonl"), tmp_path / "out.csv"
    assert run("cases", path, "-o", out)[0] == 0
    text = out.read_text("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert [row["name"] for row in rows] == ["'=1+1", "'+1", "'-1", "'@A1", r"'\t=1", "'007", "加;=1"]
    assert {row["op"] for row in rows} == {"'=cmd"}
    assert run("cases --csv", path)[1] == text
    assert "is the file to read" in run("cases", out, "-o", out)[2]


ATOMS = (
    st.none() | st.booleans() | st.integers(-3, 9) | st.floats(-9, 9) | st.sampled_from(["float32", "a b"])
)
VALUES = st.recursive(ATOMS, lambda each: st.lists(each, max_size=3) | st.tuples(each), max_leaves=6)


@given(st.dictionaries(st.sampled_from("abc"), VALUES))
def test_literals_agree_with_python(value):
    if repr(value).count("(") + repr(value).count("[") < 8:
        assert literal(repr(value), "cell") == json.loads(json.dumps(ast.literal_eval(repr(value))))


@pytest.mark.parametrize(
    ("op", "column", "clean", "saved"),
    [
        ("leaky_relu", "alpha", "0.125", "0,125"),
        ("clip", "min", "-1.5e-07", "-1,50E-07"),
        ("softmax", "axis", "-2", "-2.0"),
        ("softmax", "axis", "0", "0,0"),
        ("reduce_sum", "axes", "1", "1,00"),
        ("reduce_sum", "axes", "[1, 0]", "1,0"),
        ("reduce_sum", "keepdims", "0", "0.0"),
        ("relu", "shape", "1024", "1024,00"),
        ("relu", "shape", "1024", "1024.0"),
        ("relu", "shape", "[8, 0]", "8,0"),
        ("clip", "max", "neither", "1,000"),
    ],
)
def test_numbers_as_a_spreadsheet_writes_them(write, op, column, clean, saved):
    rows = [{"op": op, "shape": "8x9", "dtype": "float32", column: text} for text in (clean, saved)]
    first, second = tiling.plan_cases(write(as_csv([rows[0], *map(dict.values, rows)], delimiter=";"))).rows
    assert first.plan == second.plan
    assert (second.plan is None) == (clean == "neither")


def test_a_pin_with_grouped_digits_and_a_file_without_its_operators(tmp_path):
    path = tmp_path / "requests.csv"
    path.write_text('op,shape,dtype,tile\nrelu,100000,float16,"1,024"\nrelu,100000,int32,"1,000"\n')
    first, second = tiling.plan_cases(path).rows
    assert (first.plan.partition["tile"], second.plan) == (1024, None)
    path.write_text("name,shape,dtype\na,8,float16\n")
    with pytest.raises(tiling.TilingError, match="'requests', but has no column op"):
        tiling.plan_cases(path)
