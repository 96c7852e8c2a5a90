"""States as CSV, and their command lines."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xla_ml.env.states import Command, State, format_states, parse_states, read_states
from xla_ml.errors import XlaMlError

COMMAND = "hlo-opt-ml --actions=cse,dce --threads=2 m.hlo"
STATE = State("file:///m.hlo", 1.5, 0.25, COMMAND)
TEXT = st.text("a=+-@'\",;é \n", min_size=1).map(str.strip).filter(bool)


@given(st.lists(st.builds(State, TEXT, st.none() | st.floats(-1e9, 1e9), st.just(2.5), TEXT)))
def test_states_come_back_and_no_cell_is_a_formula(states):
    text = format_states(states)
    assert parse_states(text) == states
    assert "\n=" not in format_states([State("=1+1", 0, 0, "@x")])


@pytest.mark.parametrize(
    "text",
    [
        f'file:///m.hlo,1.5,0.25,"{COMMAND}"',
        f"My runs\r\n\r\nBenchmark;Reward;Walltime;Commandline\r\nfile:///m.hlo;1,5;0,25;{COMMAND}\r\n;;;",
        f"commandline\tnote\tbenchmark\twalltime\treward\n{COMMAND}\tx\tfile:///m.hlo\t.25\t1.5",
        f"```csv\n{format_states([STATE])}Total,1.5,0.25,\n```".replace(" --", "\xa0--"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_spreadsheets_save_it(save, text, encoding):
    assert read_states(save(text.encode(encoding), "states.csv")) == [STATE]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no states"),
        (format_states([STATE]) + "a,high,1,b\n", "input:3: expected"),
        (format_states([STATE]) + "a,nan,1,b\n", "input:3: expected"),
        (format_states([STATE]) + "a,1\n", "input:3: expected"),
    ],
)
def test_bad_files(text, message):
    with pytest.raises(XlaMlError, match=message):
        parse_states(text)


@given(st.lists(st.sampled_from(["cse", "skip=fusion", "block@2"])), st.none() | st.just(8), TEXT)
def test_a_command_line_reads_back(actions, threads, name):
    command = Command(tuple(actions), threads)
    assert Command.parse(command.line(f"/{name}")) == command


@pytest.mark.parametrize(
    "line",
    [
        "",
        "touch x",
        f"{COMMAND}; touch x",
        f"{COMMAND} --policy=runtime",
        "hlo-opt-ml m.hlo",
        "hlo-opt-ml --actions='cse",
        "hlo-opt-ml --actions=cse --threads=0",
    ],
)
def test_other_command_lines_are_refused(line):
    with pytest.raises(XlaMlError):
        Command.parse(line)
