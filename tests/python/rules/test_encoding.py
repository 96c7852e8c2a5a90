"""What the prover takes each operation to do, beside what XLA does: ours, and jaxlib's."""

import functools
import itertools

import jax
import numpy as np
import pytest
import z3

from xla_ml.compiler.messages import Subject
from xla_ml.jax import standalone
from xla_ml.rules.arithmetic import bits_of, compute, dtype_of
from xla_ml.rules.element_types import limits_of, takes, width_of
from xla_ml.rules.smt_arrays import INDEX, Arrays
from xla_ml.rules.smt_operations import FLUSHES, apply, literal
from xla_ml.rules.terms import COMPARISONS, ELEMENTWISE, parse

TYPES = ["pred", "s8", "u16", "s32", "s64", "u32", "u64", "f32", "f64"]


@pytest.fixture(params=["xla", "jax"])
def run(request, worker, tmp_path):
    """From named arrays, and lines of HLO that end in the results, to the bytes of those."""

    def compile_and_run(arguments, lines, results):
        head = [
            f"{name} = {type_}[{','.join(map(str, array.shape))}] parameter({number})"
            for number, (name, (type_, array)) in enumerate(arguments.items())
        ]
        body = [f"r{number} = {text}" for number, text in enumerate(results)]
        root = f"ROOT all = tuple({', '.join(f'r{number}' for number in range(len(results)))})"
        path = tmp_path / "module.hlo"
        path.write_text("\n".join(["HloModule m", "ENTRY main {", *head, *lines, *body, root, "}"]))
        arrays = [array for _, array in arguments.values()]
        for number, array in enumerate(arrays):
            np.save(tmp_path / f"{number}.npy", array)
        if request.param == "xla":
            return worker.outputs(Subject(path, arguments=tmp_path), ())
        with jax.enable_x64():
            built = standalone.compile_hlo(
                worker.as_proto(Subject(path)), standalone.default_options()
            )
            outputs = standalone.execute(built, [*map(jax.device_put, arrays)])
            return [np.asarray(output).tobytes() for output in outputs]

    return compile_and_run


def edges(type_):
    if type_ == "pred":
        return np.array([False, True])
    if type_[0] == "f":
        info = np.finfo(dtype_of(type_))
        sizes = [0, info.smallest_subnormal, 0.75, 2.0**31, 2.0**63, np.inf, np.nan]
        return np.array([*sizes, *np.negative(sizes), 300.5, 2.0**64], info.dtype)
    least, most = limits_of(type_)
    values = {least, least + 1, most, most - 1, -7, -1, 0, 1, 3, width_of(type_), 2**24 + 1}
    return np.array(sorted(v for v in values if least <= v <= most), dtype_of(type_))


def constant(element, type_):
    return z3.BitVecVal(int(bits_of(element[None])[0]), width_of(type_))


def compared(name, result_type, operands, types, raw):
    """Returns for how many elements the encoding says what the result is."""
    results, decided = bits_of(np.frombuffer(raw, dtype_of(result_type))), 0
    unknowns = [z3.BitVec(f"x{i}", width_of(type_)) for i, type_ in enumerate(types)]
    encoded = apply(name, result_type, unknowns, types)
    for *elements, result in zip(*operands, results, strict=True):
        values = zip(unknowns, map(constant, elements, types), strict=True)
        found = z3.simplify(z3.substitute(encoded, (FLUSHES, z3.BoolVal(True)), *values))
        if z3.is_bv_value(found):
            assert found.as_long() == result, (name, result_type, elements)
            decided += 1
    return decided


@pytest.mark.parametrize("type_", TYPES)
def test_each_elementwise_operation(run, type_):
    x, y = (np.array(side) for side in zip(*itertools.product(edges(type_), repeat=2), strict=True))
    arguments = {"x": (type_, x), "y": (type_, y), "z": (type_, np.roll(x[::-1], 3))}
    arguments["p"] = "pred", np.arange(len(x)) % 3 == 0
    cases = []
    for name, arity in ELEMENTWISE.items():
        names = "pxy" if name == "select" else "y" if arity == 1 else "xyz"[:arity]
        results = (
            TYPES if name == "to" else ["pred"] if name in (*COMPARISONS, "is-finite") else [type_]
        )
        cases += [(name, result, names) for result in results if takes(name, type_)]

    def line(name, result, names):
        opcode = "compare" if name in COMPARISONS else "convert" if name == "to" else name
        direction = f", direction={name.upper()}" if name in COMPARISONS else ""
        return f"{result}[{len(x)}] {opcode}({', '.join(names)}){direction}"

    outputs = run(arguments, [], [line(*case) for case in cases])
    for (name, result, names), raw in zip(cases, outputs, strict=True):
        types, operands = zip(*(arguments[letter] for letter in names), strict=True)
        if ELEMENTWISE[name] == 1:
            raw, operands = raw[: len(raw) // len(edges(type_))], [edges(type_)]
        decided = compared(name, result, operands, types, raw)
        if type_[0] != "f":
            assert decided == len(operands[0]), name
            with np.errstate(all="ignore"):
                assert compute(name, result, operands, type_).tobytes() == raw, name
        elif name in ("maximum", "minimum", "clamp"):
            assert 0 < decided < len(x), name
        elif name in (*COMPARISONS, "select", "abs", "negate", "is-finite") or result[0] != "f":
            assert decided == len(operands[0]), name


@pytest.mark.parametrize("type_", ["f32", "f64"])
@pytest.mark.parametrize(("name", "infinity"), [("maximum", "-inf"), ("minimum", "inf")])
def test_an_extremum_with_a_constant_infinity(run, type_, name, infinity):
    x = edges(type_)
    lines = [
        f"a = {type_}[] constant({infinity})",
        f"y = {type_}[{len(x)}] broadcast(a), dimensions={{}}",
    ]
    [raw] = run({"x": (type_, x)}, lines, [f"{type_}[{len(x)}] {name}(x, y)"])
    for element, result in zip(x, bits_of(np.frombuffer(raw, x.dtype)), strict=True):
        operands = [constant(element, type_), literal(float(infinity), type_)]
        assert z3.simplify(apply(name, type_, operands, [type_] * 2)).as_long() == result


@pytest.mark.parametrize("start_type", ["s32", "u32", "s64", "u64"])
def test_each_operation_along_an_axis(run, start_type):
    x, y = np.arange(10, 17, dtype="i4"), np.arange(20, 23, dtype="i4")
    starts = edges(start_type)
    cases = [
        ("slice(x, 2, 6)", 0, "s32[4] slice(x), slice={[2:6]}"),
        ("pad(y, 9, 2, 1)", 0, "s32[6] pad(y, nine), padding=2_1"),
        ("concatenate(y, x, y)", 0, "s32[13] concatenate(y, x, y), dimensions={0}"),
        ("iota_s32(5)", 0, "s32[5] iota(), iota_dimension=0"),
    ]
    for n, start in enumerate(starts):
        cases += [
            (
                "dynamic-slice(x, s, 3)",
                start,
                f"s32[3] dynamic-slice(x, at{n}), dynamic_slice_sizes={{3}}",
            ),
            ("dynamic-update-slice(x, y, s)", start, f"s32[7] dynamic-update-slice(x, y, at{n})"),
        ]
    arguments = {f"at{n}": (start_type, np.array(start)) for n, start in enumerate(starts)}
    texts = [text for *_, text in cases]
    outputs = run(
        {"x": ("s32", x), "y": ("s32", y), **arguments}, ["nine = s32[] constant(9)"], texts
    )
    for (text, start, _), raw in zip(cases, outputs, strict=True):
        arrays, term, solver = (
            Arrays({"x": "s32", "y": "s32", "s": start_type}),
            parse(text),
            z3.Solver(),
        )
        place = functools.partial(z3.BitVecVal, bv=INDEX)
        for name, values in (("x", x), ("y", y)):
            solver.add(arrays.length(parse(name)) == len(values))
            solver.add(*(arrays.variable(name)(place(i)) == int(v) for i, v in enumerate(values)))
        solver.add(arrays.variable("s")(place(0)) == int(start))
        results = np.frombuffer(raw, "i4")
        agree = [arrays.at(term, "s32", place(i)) == int(v) for i, v in enumerate(results)]
        agree.append(arrays.length(term) == len(results))
        assert solver.check(z3.And(*arrays.validity)) == z3.sat
        assert solver.check(z3.Not(z3.And(*agree))) == z3.unsat, (text, start)
