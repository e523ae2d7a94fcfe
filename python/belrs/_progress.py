"""The progress bar of `verbose=True`."""


class ProgressBar:
    """Shows the stage of a fit, the completed fraction of that stage, and the best loss."""

    def __init__(self, title: str) -> None:
        from tqdm.auto import tqdm

        self._title = title
        self._bar = tqdm(desc=title, total=1.0, bar_format="{l_bar}{bar}| {elapsed}{postfix}")

    def __call__(self, stage: str, fraction: float, best_loss: float | None = None) -> None:
        self._bar.n = min(fraction, 1.0)
        if best_loss is not None:
            self._bar.set_postfix_str(f"best loss {best_loss:.4g}", refresh=False)
        self._bar.set_description(f"{self._title} {stage}")

    def __enter__(self) -> ProgressBar:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            self("fitted", 1.0)
        self._bar.close()
