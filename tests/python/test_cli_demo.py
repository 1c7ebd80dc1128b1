"""`strew demo`, `strew info`, and the command as a process."""

import os
import pickle
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import strew
from strew.cli._commands.demo_text import read_text
from support.cli import refusal, run

STREW = [sys.executable, "-m", "strew"]
TEXT = "Café au lait, s\N{RIGHT SINGLE QUOTATION MARK}il vous plaît.\r\nCAFÉ!"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "words.txt"


def test_the_demo_prints_the_founding_table_and_equal_digests():
    output = run("demo").stdout
    table = [re.findall(r"\[.*?\]", line)[:3] for line in output.splitlines()]
    assert ["[1]", "[10, 99, 12]", "[10, 110, 12]"] in table
    assert ["[1, 1]", "[10, 99, 12]", "[10, 209, 12]"] in table
    assert ["[5]", "[10, 11, 12]", "[10, 11, 111]"] in table
    assert ["[-1]", "[10, 11, 99]", "[109, 11, 12]"] in table
    digests = re.findall(r"\b[0-9a-f]{16}\b", output)
    assert digests == digests[:1] * (2 if strew.get_num_threads() == 1 else 3)


def test_the_demo_fails_if_the_bits_differ(file, monkeypatch, capsys):
    def backwards(x, index, updates, *args, real=strew.scatter, **options):
        return real(x, index[::-1], updates[::-1], *args, **options)

    file.write_text("again " * 50)
    monkeypatch.setattr(strew, "scatter", backwards)
    assert strew.cli.main(["demo", str(file)]) == 1
    assert "the results differ" in capsys.readouterr().err


def test_the_demo_counts_the_words_of_a_file(file):
    file.write_text("To be, or not to be")
    output = run(f"demo {file}").stdout
    assert "over words.txt:\n6 words, 4 distinct; the commonest occurs 2 times" in output


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_every_encoding_gives_the_same_words(file, encoding):
    file.write_bytes(TEXT.encode(encoding))
    assert read_text(file).words == ["café", "au", "lait", "s'il", "vous", "plaît", "café"]


def test_a_saved_terminal_session_is_text(file):
    file.write_bytes(b"\x1b[1;31merror\x1b[0m: \x1b[32mpassed\x1b[0m")
    assert read_text(file).words == ["error", "passed"]


def test_a_text_that_is_cut_inside_a_letter_keeps_its_encoding(file):
    file.write_bytes("привет мир как дела".encode()[:-1])
    assert read_text(file).words == ["привет", "мир", "как", "дел"]


def test_marks_and_invisible_characters_split_no_word(file):
    file.write_bytes("cafe\u0301 \x1b[1;31msoft\u00adware\x1b[0m हिन्दी end".encode())
    assert read_text(file).words == ["café", "software", "हिन्दी", "end"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b" ...\n", "no words"),
        (b"\xef\xbb\xbf", "no words"),
        (bytes(100), "binary"),
        (np.random.default_rng(0).bytes(4000), "binary"),
        (np.arange(500, dtype=np.int16).tobytes(), "binary"),
        (pickle.dumps(np.ones(9)), "binary"),
    ],
    ids=["empty", "punctuation", "mark", "zeros", "noise", "integers", "pickle"],
)
def test_a_file_without_text_is_refused(file, content, words):
    file.write_bytes(content)
    assert words in refusal(f"demo {file}")


def test_a_missing_text_and_a_folder_are_refused(file):
    assert "No such file" in refusal(f"demo {file}")
    assert "directory" in refusal(f"demo {file.parent}")


def test_a_file_name_need_not_fit_the_terminal(tmp_path):
    file = tmp_path / "café.txt"
    file.write_text("word")
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert rb"caf\xe9.txt" in subprocess.check_output([*STREW, "demo", file], env=environment)


def test_info_follows_the_environment():
    environment = os.environ | {"STREW_NUM_THREADS": "5", "STREW_ISA": "baseline"}
    output = subprocess.check_output([*STREW, "info"], env=environment, text=True)
    facts = dict(re.split(r"  +", line, maxsplit=1) for line in output.splitlines())
    assert facts["version"] == strew.__version__
    assert facts["threads"] == "5"
    assert facts["instruction set"].startswith("baseline ")
    assert "cpu" in facts["back ends"]


def test_info_lists_the_operators_with_their_options():
    assert re.search(
        r"^ascend.scatter +--axis \[--reduce\]$", run("info --dialects").stdout, re.MULTILINE
    )


def test_help_is_shown_and_stray_words_are_not_ignored():
    assert "demo" in run("").stdout
    assert "--dialect" in run("run --help").stdout
    assert "invalid choice" in refusal("walk")
    assert "--loud" in refusal("info --loud")


@pytest.mark.parametrize("command", ["info", "demo"])
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_closed_pipe_is_one_line(monkeypatch, command, unbuffered):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*STREW, command], stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"strew: the output pipe was closed early\n")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_is_one_line_and_leaves_no_file(tmp_path, number):
    os.mkfifo(tmp_path / "x.npy")
    command = [*STREW, "run", "--x", tmp_path / "x.npy", "--indices", "0", "--updates", "1"]
    command += ["--op", "add", "-o", tmp_path / "y.npy"]
    # A process started in the background inherits an order to ignore Ctrl-C.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(command, stderr=subprocess.PIPE)
    signal.signal(signal.SIGINT, before)
    # The pipe opens only once the command is reading it.
    with (tmp_path / "x.npy").open("wb"):
        process.send_signal(number)
    assert process.communicate(timeout=60)[1] == b"strew: interrupted\n"
    assert process.returncode == 130
    assert [path.name for path in Path(tmp_path).iterdir()] == ["x.npy"]
