"""`check(op="matmul")`."""

import json
import pickle
import random

import pytest

import tiling
from tests.cube.products import operands
from tiling import Struct, TilingError

INPUTS = operands([1024, 2048], [2048, 1536], [1536])
SOUND = {"usedCoreNum": 24, "M": 1024, "N": 1536, "Ka": 2048, "Kb": 2048, "isBias": 1}
SOUND |= {
    "singleCoreM": 256,
    "singleCoreN": 256,
    "singleCoreK": 2048,
    "baseM": 128,
    "baseN": 256,
    "baseK": 64,
}
SOUND |= {"depthA1": 8, "depthB1": 8, "stepM": 1, "stepN": 1, "stepKa": 4, "stepKb": 4}
SOUND |= {"dbL0A": 2, "dbL0B": 2, "dbL0C": 1}
WHOLE = dict.fromkeys(Struct.parse("struct T { TCubeTiling t; };").fields[0].type.offsets, 0) | SOUND


def check(fields, **keywords):
    return tiling.check(fields, **{"op": "matmul", "inputs": INPUTS} | keywords)


@pytest.mark.parametrize(
    ("changes", "code", "field"),
    [
        ({"usedCoreNum": 25}, "block_dim", "usedCoreNum"),
        ({"usedCoreNum": 0}, "block_dim", "usedCoreNum"),
        ({"usedCoreNum": 23}, "gap", "usedCoreNum"),
        ({"singleCoreM": 512}, "block_dim", "usedCoreNum"),
        ({"singleCoreM": 255}, "gap", "singleCoreM"),
        ({"singleCoreN": 240}, "gap", "singleCoreN"),
        ({"singleCoreN": 0}, "bad_count", "singleCoreN"),
        ({"singleCoreK": 1024}, "gap", "singleCoreK"),
        ({"M": 1040}, "past_end", "M"),
        ({"N": 1024}, "gap", "N"),
        ({"Kb": 2047}, "gap", "Kb"),
        ({"baseM": 272, "baseN": 16}, "l0_overflow", "baseK"),
        ({"baseK": 80, "baseM": 16}, "l0_overflow", "baseK"),
        ({"dbL0C": 2}, "l0_overflow", "dbL0C"),
        ({"baseM": 144}, "l0_overflow", "baseN"),
        ({"baseN": 528, "baseM": 16, "baseK": 16}, "l0_overflow", "baseN"),
        ({"depthA1": 16, "stepKa": 8}, "l1_overflow", "depthA1"),
        ({"depthA1": 7}, "bad_count", "depthA1"),
        ({"depthB1": 10}, "bad_count", "depthB1"),
        ({"stepKb": 16}, "bad_count", "stepKb"),
        ({"stepN": 0}, "bad_count", "stepN"),
        ({"baseK": -64}, "bad_count", "baseK"),
        ({"baseM": 120}, "misaligned", "baseM"),
        ({"baseN": 250}, "misaligned", "baseN"),
        ({"baseK": 56}, "misaligned", "baseK"),
        ({"isBias": 0}, "mismatch", "isBias"),
        ({"isBias": 2}, "instruction_limit", "isBias"),
        ({"iterateOrder": 2}, "instruction_limit", "iterateOrder"),
        ({"dbL0A": 0}, "instruction_limit", "dbL0A"),
        ({"dbL0C": 3}, "instruction_limit", "dbL0C"),
        ({"singleCoreM": 2**32}, "int_overflow", "singleCoreM"),
    ],
)
def test_a_planted_fault_is_named_with_a_value_that_mends_it(changes, code, field):
    report = check(SOUND | changes)
    (finding,) = report.findings
    assert (finding.severity, finding.code, finding.field, report.estimate) == ("error", code, field, None)
    assert check(SOUND | changes | {field: finding.expected}).findings == []
    json.dumps(report.to_dict())


def test_a_field_that_may_stay_is_not_blamed():
    inputs = operands([1000, 768], [768, 3072])
    fields = dict(tiling.plan("matmul", inputs=inputs).fields) | {"singleCoreM": 1, "singleCoreN": 1}
    findings = check(fields, inputs=inputs).findings
    assert findings
    assert all(each.expected != fields[each.field] for each in findings)


def test_one_wrong_field_is_blamed_for_all_that_follows_from_it():
    findings = check(SOUND | {"baseM": 512}).findings
    assert [each.code for each in findings] == ["l1_overflow", "l0_overflow", "l0_overflow"]
    assert {(each.field, each.expected) for each in findings} == {("baseM", 128)}


def test_any_fix_makes_the_tiling_sound():
    rng, fixed = random.Random(0), 0
    for _ in range(60):
        names = rng.sample(list(SOUND), rng.randint(1, 3))
        wrong = SOUND | {name: rng.choice([0, 3, SOUND[name] + 16, SOUND[name] * 4]) for name in names}
        for fix in {each.fix for each in check(wrong, template="mdl").findings} - {None}:
            assert check(wrong | fix, template="mdl").findings == []
            fixed += 1
    assert fixed >= 45


@pytest.mark.parametrize(
    ("changes", "field"),
    [({"stepM": 2}, "stepM"), ({"stepN": 2}, "stepN"), ({"stepKb": 3, "depthB1": 6}, "stepKb")],
)
def test_the_rules_of_the_mdl_template_apply_when_asked(changes, field):
    assert (check(SOUND | changes).findings, check(SOUND | changes).unchecked) == ([], ["mdl"])
    assert check(SOUND | changes, template="norm").ok
    (finding,) = check(SOUND | changes, template="MDL").findings
    assert (finding.severity, finding.field) == ("error", field)
    assert check(SOUND | changes | finding.fix, template="mdl").findings == []


def test_all_of_l1_is_for_a_kernel_without_vector_cores():
    (finding,) = check(SOUND | {"depthA1": 16, "stepKa": 8, "isBias": 0}, inputs=INPUTS[:2]).findings
    assert (finding.severity, finding.code, finding.bytes) == ("warning", "l1_overflow", 256)


def test_padding_alone_gives_a_warning_since_the_vendors_library_leaves_it_out():
    fields = SOUND | {"M": 4, "N": 8192, "isBias": 0} | dict.fromkeys(("Ka", "Kb", "singleCoreK"), 7168)
    fields |= {"singleCoreM": 16, "singleCoreN": 342, "baseM": 16, "baseN": 352}
    fields |= {"depthA1": 112, "stepKa": 112, "depthB1": 16, "stepKb": 8}
    (finding,) = tiling.check(fields, op="matmul", dtype="int8", attrs={"transA": 1}).findings
    assert (finding.severity, finding.code) == ("warning", "l1_overflow")


def test_the_bias_table_holds_a_float16_bias_as_float32():
    wide = SOUND | {"baseM": 16, "baseN": 272, "baseK": 16}
    report = check(wide)
    (finding,) = report.findings
    assert (finding.severity, finding.code, finding.expected) == ("warning", "l0_overflow", 256)
    assert report.cube["budget"][-1]["used"] == 272 * 4
    assert not check(wide, inputs=[*INPUTS[:2], {"shape": [1536], "dtype": "float32"}]).ok


@pytest.mark.parametrize(
    ("blocks", "severities"),
    [(0, ["error"]), (11, ["error"]), (12, ["warning"]), (24, []), (25, ["warning"])],
)
def test_a_launch_with_too_few_blocks_for_any_kernel_is_an_error(blocks, severities):
    assert [finding.severity for finding in check(SOUND, block_dim=blocks).findings] == severities


def test_a_long_row_needs_the_kernels_help():
    inputs = operands([16, 70000], [70000, 16])
    (finding,) = check(tiling.plan("matmul", inputs=inputs).fields, inputs=inputs).findings
    assert (finding.severity, finding.field, "intrinsicsCheck" in finding.message) == ("warning", "Ka", True)


def test_a_gap_is_where_locate_finds_no_core():
    report = check(SOUND | {"usedCoreNum": 22})
    (gap,) = report.findings
    assert (gap.elements, gap.index) == (2 * 256 * 256, 512 * 1536 + 1280)
    assert (tiling.locate(report, gap.index).core, tiling.locate(report, gap.index - 1).core) == (None, 18)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"usedCoreNum": 12, "singleCoreM": 512}, "it uses 12 of the cores"),
        ({"depthA1": 4}, "A has one buffer in L1"),
        ({"depthA1": 2, "stepKa": 1}, "it loads A in rows of 128 B"),
        ({"baseM": 32}, "it passes over A and B 1 and 8 times"),
        ({"dbL0B": 1}, "L0A or L0B has one buffer"),
    ],
)
def test_a_slow_tiling_is_told_why(changes, words):
    found = check(SOUND | changes).comparison
    assert found["ratio"] > 1.05
    assert any(words in reason for reason in found["reasons"]), found["reasons"]


def test_our_own_tiling_is_as_fast_as_itself():
    for inputs in (INPUTS, operands([5, 40, 64], [5, 64, 48])):
        plan = tiling.plan("matmul", inputs=inputs)
        for given in (plan.fields, plan.tiling_data, plan.tiling_data.hex()):
            report = check(given, inputs=inputs, template="mdl")
            assert (report.findings, report.comparison["ratio"], report.cube) == ([], 1, plan.cube)
    assert pickle.loads(pickle.dumps(report)).to_dict() == report.to_dict()


def test_a_batch_may_be_looped_over_or_taken_as_one_matrix():
    assert check(SOUND, inputs=operands([4, 256, 2048], [2048, 1536], [1536])).findings == []
    assert check(SOUND, inputs=operands([4, 1024, 2048], [2048, 1536], [1536])).cube["batches"] == 4


def test_a_log_is_read_and_may_give_the_sizes():
    log = "\n".join(f"[INFO] pid 77 tiling.{name:14} = {value}" for name, value in SOUND.items())
    report = tiling.check(log, op="MatMulV3", dtype="float16")
    assert (report.fields, report.findings, report.ours.inputs) == (WHOLE, [], check(SOUND).ours.inputs)


@pytest.mark.parametrize(
    ("header", "offset"),
    [
        ("struct Data { int32_t M; AscendC::tiling::TCubeTiling cube; };", 4),
        (
            "BEGIN_TILING_DATA_DEF(Data) TILING_DATA_FIELD_DEF(int32_t, M);"
            "TILING_DATA_FIELD_DEF_STRUCT(TCubeTiling, cube); END_TILING_DATA_DEF;",
            8,
        ),
    ],
)
def test_a_struct_may_have_the_tiling_as_a_member(header, offset):
    struct = Struct.parse(header)
    assert (struct.offsets["cube"], struct.size) == (offset, offset + 200)
    assert check(struct.pack({"M": 7, "cube": WHOLE}), struct=header).fields == WHOLE


def test_one_of_two_tilings_is_chosen_by_name():
    both = {"bmm1": SOUND | {"baseM": 120}, "bmm2": SOUND}
    assert [check(both, names={name: "TCubeTiling"}).ok for name in both] == [False, True]
    with pytest.raises(TilingError, match="several tilings"):
        check(both)


@pytest.mark.parametrize(
    ("fields", "keywords", "words"),
    [
        ({"tileNum": 8}, {}, "no field of TCubeTiling"),
        ("baseM=16 baseM=32", {}, "baseM is 16 and also 32"),
        (b"\0" * 100, {}, "takes 200 B"),
        (SOUND, {"inputs": None}, "give `inputs`"),
        (SOUND, {"template": "basic"}, "mdl, norm"),
        (SOUND, {"ub_bytes_per_element": 4}, "applies to a flat tiling"),
        (SOUND, {"op": None}, 'needs op="matmul"'),
    ],
)
def test_refusals(fields, keywords, words):
    with pytest.raises(TilingError, match=words):
        check(fields, **keywords)
