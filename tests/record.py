"""Add to what later versions must keep: `python -m tests.record`.

Run it under the lowest versions (see `./run lowest`) where that has the packages. A file that
exists is never replaced.
"""

import contextlib
import importlib
import importlib.util
import inspect
import pickle
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, Ridge

import fairproj
from fairproj._schema import FORMAT_VERSION
from fairproj._training.checkpoints import Checkpoint
from fairproj.datasets import make_faces
from fairproj.inputs import Combined, Image, Mesh
from fairproj.limits import DistributionGap, ImpactRatio, Leakage
from tests.samples import ESTIMATORS, confounded, learners_of, lopsided, quick_fit

SAVED, SIGNATURES = Path(__file__).with_name("saved"), Path(__file__).with_name("signatures.txt")
MODULES = """audit datasets exceptions inputs inspection io limits meta methods metrics
model_selection plotting transformer"""


def signatures():
    """Yield a line for each public name, and one for each parameter."""
    for module in ["fairproj", *(f"fairproj.{name}" for name in MODULES.split())]:
        for name in (imported := importlib.import_module(module)).__all__:
            item = getattr(imported, name)
            yield f"{module}.{name}"
            if module == "fairproj" or module.endswith("exceptions"):
                continue
            yield from _parameters(name, item)
            for method, member in inspect.getmembers(item, inspect.isroutine):
                if method[0] != "_" and member.__module__.startswith("fairproj"):
                    yield from _parameters(f"{name}.{method}", member)


def _parameters(name, function):
    by_position, by_name = [], []
    for parameter in inspect.signature(function).parameters.values():
        group = by_name if parameter.kind == parameter.KEYWORD_ONLY else by_position
        group.append(str(parameter.replace(annotation=parameter.empty)))
    yield f"{name}({', '.join(by_position)})"
    yield from (f"{name}: {parameter}" for parameter in by_name)


def study():
    """Return X by kind, y and S. They are stored, since a seed's numbers may change."""
    arrays = np.load(SAVED / "study.npz")
    table = pd.DataFrame({name: arrays[name] for name in ("test", "tenure", "team")})
    X = {name: arrays[name] for name in ("mesh", "image")}
    X |= {"landmarks": X["mesh"], "pretrained": X["image"], "table": table}
    X["numbers"] = table[["test", "tenure"]]
    X["lopsided"] = np.load(SAVED / "lopsided.npy")
    X["combined"] = table.assign(face=list(X["mesh"]))
    return X, pd.Series(arrays["y"]), pd.DataFrame({"age": arrays["age"], "sex": arrays["sex"]})


def behaviour(model, X):
    """Return the numbers that a saved model must go on giving."""
    names = ["transform", "encode", "predict", "predict_proba"]
    results = {name: getattr(model, name)(X[:5]) for name in names if hasattr(model, name)}
    if hasattr(model, "inverse_transform"):
        restored = model.inverse_transform(results["transform"])
        results["inverse"] = restored.select_dtypes("number") if np.ndim(X) == 2 else restored
        results["inverse"] = np.asarray(results["inverse"])
    if hasattr(model, "effect"):
        effect = model.effect(*((0.4, 0.6) if hasattr(model, "classes_") else (60, 80)))
        results["effect"] = np.concatenate([np.ravel(part) for part in effect])
        with contextlib.suppress(ValueError):  # format 1 has no map
            effect = model.effect(0, 1, per="target")
            results["map"] = np.concatenate([np.ravel(part) for part in effect])
    return results


def record_study():
    (X, y, S), shapes = confounded(60), make_faces(60, resolution=5, random_state=0)
    image = np.clip(y.to_numpy()[:, None, None] + shapes.vertices[:, :8], 0, 255).astype(np.uint8)
    columns = {name: np.array(column.tolist()) for name, column in X.join(S).items()}
    np.savez_compressed(
        SAVED / "study.npz", mesh=shapes.vertices, faces=shapes.faces, image=image, y=y, **columns
    )


def record_limited(X, y, S):
    """Record each kind of rule, and the wrappers around models that any scikit-learn opens."""
    table, high, sex = X[["test", "tenure"]], (y > y.median()).astype(int), S["sex"]
    wrapped = {"attribute_estimator": Ridge(), "random_state": 0}
    small = {"latent_dim": 3, "max_epochs": 2, "random_state": 0, "selection_rate": 0.4}
    rates, spread = ImpactRatio(0.6, confidence=None), DistributionGap(0.25)
    for name, model, x, target in [
        ("numbers", fairproj.FairRegressor(Ridge(), limits=spread, **wrapped), table, y),
        (
            "numbers",
            fairproj.FairClassifier(LogisticRegression(), limits=rates, **wrapped),
            table,
            high,
        ),
        ("numbers-positive", fairproj.FairRegressor(Ridge(), **wrapped), table, y),
        ("numbers-refit", fairproj.FairRegressor(Ridge(), refit=True, **wrapped), table, y),
        (
            "numbers-refit",
            fairproj.FairClassifier(LogisticRegression(), limits=rates, refit=True, **wrapped),
            table,
            high,
        ),
        ("table-rates", fairproj.ProjectionFairClassifier(limits=rates, **small), X, high),
        ("table-spread", fairproj.ProjectionFairClassifier(limits=spread, **small), X, high),
    ]:
        if not (path := Path(f"{FORMAT_VERSION}/{type(model).__name__}-{name}.pkl")).exists():
            model.fit(x, target, sensitive_features=sex)
            path.write_bytes(pickle.dumps((model, behaviour(model, x)), protocol=4))


def record_sizes():
    """Record a mesh model that has learned sizes, which the study's few rows cannot show."""
    X, faces, strain, bmi = lopsided(800)
    if not Path("lopsided.npy").exists():
        np.save("lopsided.npy", X[:5].astype(np.float32))
    if not (path := Path(f"{FORMAT_VERSION}/ProjectionFairRegressor-lopsided.pkl")).exists():
        options = {"inputs": Mesh(faces, hidden_channels=(2,)), "latent_dim": 3, "device": "cpu"}
        model = quick_fit(fairproj.ProjectionFairRegressor, X, 70 + 10 * strain, bmi, **options)
        assert "sizes" in learners_of(model)
        path.write_bytes(pickle.dumps((model, behaviour(model, study()[0]["lopsided"])), 4))


class _Interrupt(Exception):
    pass


def record_checkpoints():
    """Record the pooled networks, interrupted after their first epoch."""
    if (folder := Path(f"{FORMAT_VERSION}/checkpoint")).exists():
        return
    (X, y, S), faces, save = study(), np.load("study.npz")["faces"], Checkpoint.save

    def save_and_stop(self, state):
        save(self, state)
        raise _Interrupt

    kinds = {"mesh": Mesh(faces, hidden_channels=(2,)), "image": Image(hidden_channels=(2,))}
    options = {"latent_dim": 2, "max_epochs": 3, "device": "cpu", "checkpoint_dir": folder}
    for name, kind in kinds.items():
        with mock.patch.object(Checkpoint, "save", save_and_stop), contextlib.suppress(_Interrupt):
            quick_fit(fairproj.ProjectionFairRegressor, X[name], y, S, inputs=kind, **options)


def record_codes():
    """Record a continuous code and a discrete one, alone and under a prediction."""
    (X, y, S), image = study(), Image(hidden_channels=(2,))
    small, proven = (
        {"latent_dim": 3, "max_epochs": 2, "random_state": 0},
        Leakage(0.9, confidence=0.5),
    )
    for name, model in [
        ("table", fairproj.FairTransformer(limits=Leakage(0.7), **small)),
        ("image", fairproj.FairTransformer(limits=proven, inputs=image, **small)),
        ("table-leakage", fairproj.ProjectionFairRegressor(limits=proven, **small)),
    ]:
        if not (path := Path(f"{FORMAT_VERSION}/{type(model).__name__}-{name}.pkl")).exists():
            model.fit(x := X[name.split("-")[0]], y, sensitive_features=S["sex"])
            path.write_bytes(pickle.dumps((model, behaviour(model, x)), protocol=4))


def record_models():
    (X, y, S), mesh = study(), Mesh(np.load("study.npz")["faces"], hidden_channels=(2,))
    kinds = {
        "mesh": mesh,
        "landmarks": Mesh(None, align=True),
        "image": Image(hidden_channels=(2,)),
        "combined": Combined({"face": mesh}),
    }
    if importlib.util.find_spec("transformers"):
        kinds["pretrained"] = Image(encoder="encoder", size=16, precision="float32")
    cases = [(cls, "table", None) for cls in ESTIMATORS]
    cases += [(fairproj.ProjectionFairRegressor, *k) for k in kinds.items()]
    record_limited(X["table"], y, S)
    for cls, kind, inputs in cases:
        if not (path := Path(f"{FORMAT_VERSION}/{cls.__name__}-{kind}.pkl")).exists():
            options = {"inputs": inputs, "latent_dim": 6, "validation_fraction": 0.5}
            model = quick_fit(cls, X[kind], y, S, device="cpu", **options)
            path.write_bytes(pickle.dumps((model, behaviour(model, X[kind])), protocol=4))


if __name__ == "__main__":
    SIGNATURES.write_text("\n".join(signatures()) + "\n", encoding="utf-8")
    with contextlib.chdir(SAVED):
        if not Path("study.npz").exists():
            record_study()
        Path(str(FORMAT_VERSION)).mkdir(exist_ok=True)
        record_sizes()
        record_checkpoints()
        record_codes()
        record_models()
