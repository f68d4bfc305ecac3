"""The data and the training loops that the tests share with the ranks that they start."""

import torch

import dataops_records
from dataops_records.torch import TFRecordLoader

FEATURES = {"id": dataops_records.FixedLenFeature([], "int64")}
RECORDS, STEPS = 23, 6


def write_data(folder):
    ids = range(RECORDS)
    columns = {"id": list(ids), "tags": [[number] * (number % 4) for number in ids]}
    dataops_records.write(folder, columns, shards=2)
    return str(folder)


def new(data, **options):
    return TFRecordLoader(data, 4, **{"features": FEATURES, "shuffle": True, **options})


def ids(batches):
    return [batch["id"].tolist() for batch in batches]


def epochs_of(data, *epochs, **options):
    loader, batches = new(data, **options), []
    for epoch in epochs:
        loader.set_epoch(epoch)
        batches += ids(loader)
    return batches


def lightning_fit(train, *, validation=None, ckpt_path=None, **options):
    """Returns the batches that it trained on. `train` may be a function of the current epoch."""
    import lightning

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(1))

        def train_dataloader(self):
            return train(self.current_epoch) if callable(train) else train

        def training_step(self, batch):
            seen.append(batch["id"].tolist())
            return self.weight.sum()

        def validation_step(self, batch):
            pass

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    seen = []
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    trainer = lightning.Trainer(
        accelerator="cpu", enable_checkpointing="callbacks" in options, **quiet, **options
    )
    trainer.fit(Model(), val_dataloaders=validation, ckpt_path=ckpt_path)
    return seen


def checkpoints(folder, **options):
    """A callback that keeps every checkpoint, as `STEP.ckpt`."""
    from lightning.pytorch.callbacks import ModelCheckpoint

    return ModelCheckpoint(
        folder, "{step}", save_top_k=-1, auto_insert_metric_name=False, **options
    )
