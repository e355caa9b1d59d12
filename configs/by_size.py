"""The defaults that follow from the size of the training set. docs/recipes.md has the reasons."""

from dataclasses import replace

from .settings import Settings

ENOUGH_STEPS, FEWEST_EPOCHS, MOST_EPOCHS = 320, 2, 30
BATCH_SIZES, LONG_EPOCH = (16, 32, 64), 2500  # steps
SAMPLE_EPOCHS, SAMPLE_STEPS = 4, 16  # A first run, on a bundled sample, is quick on a CPU.

# The quick recipe is for the sizes of corpus and model on which it was measured.
QUICK_SIZES, QUICK_DEPTH = range(1000, 5001), 12
QUICK_FREEZE, QUICK_RATE, ENOUGH_FOR_ONE_EPOCH = 6, 2e-4, 2700
# Whoever sets one of these has a recipe in mind, and gets every layer trained.
OWN_RECIPE = (
    *("epochs", "max_steps", "batch_size", "freeze", "lr", "layer_decay", "r_drop", "average"),
    *("patience", "teacher", "layers", "scratch"),
)


def quickened(settings: Settings, texts: int, windows: int, layer_count: int) -> Settings:
    """Half the layers and fewer steps, at twice the rate."""
    has_own = any(getattr(settings, name) != getattr(Settings, name) for name in OWN_RECIPE)
    fits = texts in QUICK_SIZES and windows in QUICK_SIZES and layer_count == QUICK_DEPTH
    if has_own or not fits:
        return settings
    epochs = 1 if windows >= ENOUGH_FOR_ONE_EPOCH else 2
    return replace(settings, epochs=epochs, freeze=QUICK_FREEZE, lr=QUICK_RATE)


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
