import io
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lineal

pytestmark = pytest.mark.once

FIXTURE = Path(__file__).with_name("version_1.npz")
WHOLE = FIXTURE.read_bytes()
with np.load(FIXTURE) as archive:
    PARTS = dict(archive)
MANIFEST = PARTS["manifest"].tobytes().decode()


def rewrite(path, manifest=MANIFEST, save=np.savez, **parts):
    save(path, **PARTS | parts | {"manifest": np.frombuffer(manifest.encode(), np.uint8)})
    return path


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.npz"


@pytest.mark.parametrize("size", [0, 3, 100, len(WHOLE) // 2, len(WHOLE) - 1])
def test_a_cut_off_file(size, path):
    path.write_bytes(WHOLE[:size])
    with pytest.raises(ValueError, match=r"model\.npz is damaged.*not a whole"):
        lineal.load(path)


def test_a_changed_number_is_noticed(path):
    content = bytearray(WHOLE)
    content[WHOLE.index(PARTS["0"].tobytes()) + 70] ^= 1
    path.write_bytes(content)
    with pytest.raises(ValueError, match="CRC"):
        lineal.load(path)


def test_a_newer_file(path):
    with pytest.raises(ValueError, match=r"version 2 of the model format.*upgrade lineal"):
        lineal.load(rewrite(path, MANIFEST.replace('"version":1', '"version":2')))


def test_other_programs_files(path):
    np.savez(path, a=np.arange(3))
    with pytest.raises(ValueError, match="lacks the part 'manifest'"):
        lineal.load(path)
    path.write_bytes(pickle.dumps(lineal.Ridge()))
    with pytest.raises(ValueError, match="no lineal model"):
        lineal.load(path)


@pytest.mark.parametrize("shape", [(10**15,), (0, 2**62), (-1,), (2**70,)])
def test_a_claimed_size_is_not_believed(shape, path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "|u1", "fortran_order": False, "shape": shape}
    )
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("manifest.npy", header.getvalue())
    with pytest.raises(ValueError, match="not the size that it claims"):
        lineal.load(path)


def test_a_compressed_file_is_never_unpacked(path):
    with pytest.raises(ValueError, match="compressed"):
        lineal.load(rewrite(path, save=np.savez_compressed))


def test_pickled_arrays_are_refused(path):
    with pytest.raises(ValueError, match="no plain array"):
        lineal.load(rewrite(path, **{"0": np.array([{}])}))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"Ridge"', '"os.system"', "does not load"),
        ('"Ridge"', '"save"', "does not load"),
        ('"Ridge"', '"basis.np"', "does not load"),
        ('"coef_"', '"predict"', "unexpected keyword"),
        ('"coef_"', '"__class__"', "unexpected keyword"),
        ("center(x)", "I(print(x))", "print cannot be called"),
        ("center(x)", "I(np.load(x))", "load cannot be called"),
        ("center(x)", "I(x.__class__())", "cannot be called"),
        ("center(x)", "poly(x, 99999999999)", "from 1 to 1000"),
        ("center(x)", "-" * 5000 + "x", "cannot use"),
        ('"n_features":1', '"n_features":99', "do not fit together"),
        ('"has_intercept":true', '"has_intercept":[]', "wrong kind of has_intercept"),
        ('"level_means":null', '"level_means":2', "wrong kind of level_means"),
        ('["a","b"]', '["a",{"tuple":[]}]', "wrong kind of levels"),
        ('["a","b"]', '["a","b","c"]', "does not take the formula's columns"),
        ('"alpha":5.0', '"alpha":{"scalar":["f8",[1,2]]}', "unknown kind"),
        ('{"array":1}', '{"array":0}', "lacks the part 0"),
        ('"object":', '"object":' + "[" * 100_000, "RecursionError"),
    ],
    ids=lambda text: text[:25],
)
def test_only_known_classes_and_functions_are_loaded(old, new, message, path):
    assert old in MANIFEST
    with pytest.raises(ValueError, match=message):
        lineal.load(rewrite(path, MANIFEST.replace(old, new)))


@pytest.mark.parametrize("change", [lambda s: s[:-1], lambda s: s * np.nan, np.float32])
def test_moments_must_match_their_layout(change, path):
    with pytest.raises(ValueError, match="damaged"):
        lineal.load(rewrite(path, **{"0": change(PARTS["0"])}))


def test_the_keys_of_groups_must_be_labels(path):
    table = {"y": [1, 2, 4, 3], "x": [1, 2, 3, 5], "g": ["a", "a", "b", "b"]}
    fits = lineal.fit_formula("y ~ x", table, by="g")
    fits.keys[0] = []
    lineal.save(fits, path)
    with pytest.raises(ValueError, match="damaged"):
        lineal.load(path)


@settings(max_examples=150)
@given(st.integers(0, len(WHOLE) - 1), st.binary(min_size=1, max_size=4))
def test_any_changed_bytes_give_an_error_or_the_same_model(tmp_path_factory, start, junk):
    path = tmp_path_factory.getbasetemp() / "changed.npz"
    path.write_bytes(WHOLE[:start] + junk + WHOLE[start + len(junk) :])
    try:
        saved = lineal.load(path)
    except ValueError as error:
        saved = str(error)
        assert saved.startswith(str(path))
    else:
        assert saved["moments"].state.tobytes() == PARTS["0"].tobytes()
