"""The defaults that follow from the size of the training set. docs/recipes.md has the reasons."""

from dataclasses import replace

from .settings import Settings

ENOUGH_STEPS, FEWEST_EPOCHS, MOST_EPOCHS = 320, 2, 30
BATCH_SIZES, LONG_EPOCH = (16, 32, 64), 2500  # steps
SAMPLE_EPOCHS, SAMPLE_STEPS = 4, 16  # A first run, on a bundled sample, is quick on a CPU.


def sized(settings: Settings, example_count: int) -> Settings:
    """A small corpus needs more passes to get enough steps. A large one has steps to spare."""
    if not (settings.data or settings.train):
        small = max(1, min(BATCH_SIZES[0], example_count // SAMPLE_STEPS))
        epochs, size = settings.epochs or SAMPLE_EPOCHS, settings.batch_size or small
        settings = replace(settings, epochs=epochs, batch_size=size)
    batch_size = settings.batch_size or next(
        (size for size in BATCH_SIZES if example_count <= size * LONG_EPOCH), BATCH_SIZES[-1]
    )
    enough = round(ENOUGH_STEPS * batch_size / example_count)
    epochs = settings.epochs or min(MOST_EPOCHS, max(FEWEST_EPOCHS, enough))
    return replace(settings, batch_size=batch_size, epochs=None if settings.max_steps else epochs)
