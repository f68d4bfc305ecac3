"""`dataops.keras.fit` on random crops and padded batches."""

import keras
import numpy as np
import pytest
from pictures import encoded, picture, write_images

import tensorflow_dataops as dataops
from dataops_records import FixedLenFeature

pytestmark = pytest.mark.usefixtures("scratch_folder", "no_seed_afterwards")
FEATURES = {
    "id": FixedLenFeature([], "int64"),
    "image": dataops.ImageFeature(
        (2, 2), crop=dataops.RandomResizedCrop(), flip=True, dtype="float32"
    ),
}


def weighted(**options):
    images = [encoded(picture(20, 30, n)) if n != 3 else b"no image" for n in range(11)]
    return dataops.load(
        write_images("data", images),
        4,
        features=FEATURES,
        map=lambda record: (record["image"], record["id"], record["valid"]),
        pad_remainder=True,
        on_mismatch="skip",
        **options,
    )


def new_model(seed):
    keras.utils.set_random_seed(seed)
    model = keras.Sequential([keras.layers.Flatten(), keras.layers.Dense(1)])
    model.compile("sgd", "mse", weighted_metrics=["mae"], run_eagerly=True)
    return model


@pytest.mark.parametrize("shuffle", [None, True])
def test_a_resumed_run_has_the_same_crops(shuffle):
    def crash(step, logs):
        if next(steps) == 4:
            raise InterruptedError

    train, steps = weighted(shuffle=shuffle, epochs=None), iter(range(9))
    arguments = {"epochs": 3, "steps_per_epoch": 3, "verbose": 0, "shuffle": False}
    expected = (plain := new_model(0)).fit(train, **arguments)
    arguments |= {"backup_dir": "backup", "save_freq": 1}
    with pytest.raises(InterruptedError):
        callback = keras.callbacks.LambdaCallback(on_train_batch_end=crash)
        dataops.keras.fit(new_model(0), train, callbacks=[callback], **arguments)
    history = dataops.keras.fit(resumed := new_model(1), train, **arguments)
    assert history.history == expected.history
    np.testing.assert_equal(resumed.get_weights(), plain.get_weights())


def test_valid_as_weights_makes_an_evaluation_exact():
    model, test = new_model(0), weighted()
    found = model.evaluate(test, verbose=0, return_dict=True)["mae"]
    errors = [abs(model(x).numpy()[:, 0] - y.numpy())[valid.numpy()] for x, y, valid in test]
    assert found == pytest.approx(np.concatenate(errors).mean(), rel=1e-5)
