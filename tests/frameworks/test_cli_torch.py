"""The command on what PyTorch saves and prints."""

import os
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch

from support import assert_same_bits
from support.cli import printed, read, refusal_of_x

X = np.float32([[1.5, 2, 3], [4, 5, 6]])


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ["float64", "bfloat16", "float8_e4m3fn", "int16", "complex64"])
def test_a_saved_tensor_keeps_its_type_and_strides(name):
    tensor = torch.tensor(X).to(getattr(torch, name)).T[1:]
    torch.save(tensor, "x.pt")
    assert_same_bits(read("x.pt"), X.astype(getattr(ml_dtypes, name, name)).T[1:])


def test_a_key_names_a_tensor_of_a_checkpoint():
    weight = torch.nn.Parameter(torch.tensor(X))
    torch.save({"step": 3, "model": {"layer.weight": weight}, "ids": [torch.tensor([1])]}, "m.pt")
    before = Path("m.pt").read_bytes()
    scatter = "--x m.pt:model.layer.weight --indices m.pt:ids.0 --updates 10"
    assert printed(f"run {scatter} --dialect numpy.add.at") == [[1.5, 2, 3], [14, 15, 16]]
    assert Path("m.pt").read_bytes() == before
    assert "its keys are model.layer.weight, ids.0" in refusal_of_x("m.pt")


def test_a_saved_tensor_may_come_through_a_pipe():
    torch.save(torch.tensor(X), "x.pt")
    reader, writer = os.pipe()
    os.write(writer, Path("x.pt").read_bytes())
    os.close(writer)
    assert_same_bits(read(f"/dev/fd/{reader}"), X)
    os.close(reader)


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


@pytest.mark.parametrize("is_zip", [True, False])
def test_a_checkpoint_runs_no_code(is_zip):
    torch.save({"x": torch.ones(2), "trap": Trap()}, "m.pt", _use_new_zipfile_serialization=is_zip)
    assert "unsafe to load" in refusal_of_x("m.pt")
    assert not Path("unpickled").exists()


@pytest.mark.parametrize(
    ("saved", "words"), [({"step": 3}, "no tensors"), (torch.eye(2).to_sparse(), "sparse")]
)
def test_a_file_without_a_dense_tensor_is_refused(saved, words):
    torch.save(saved, "m.pt")
    assert words in refusal_of_x("m.pt")


def test_a_saved_tensor_that_is_cut_short_is_refused():
    torch.save(torch.tensor(X), "x.pt")
    whole = Path("x.pt").read_bytes()
    for length in range(0, len(whole), 97):
        Path("x.pt").write_bytes(whole[:length])
        assert "--x: cannot read x.pt" in refusal_of_x("x.pt")


def test_a_printed_tensor_may_be_pasted():
    weight = torch.nn.Parameter(torch.tensor(X))
    assert_same_bits(read(repr(weight)), X)
    assert_same_bits(read(repr(weight.half() * 2)), np.float16(X * 2))
    assert_same_bits(read(repr(weight * 1j)), X * np.complex64(1j))
    assert "abbreviated" in refusal_of_x(repr(torch.ones(50, 50)))
