"""What a person can do in the explorer, with no widgets: each step leads to a new `View`."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from poprec.errors import DataError, SettingsError
from poprec.explore import state as states
from poprec.explore.experiment import Experiment
from poprec.explore.export import export
from poprec.explore.inputs import Inputs
from poprec.explore.state import Feedback, SavedState, State, Value, ratings_in, without
from poprec.explore.view import View
from poprec.files import write_text


class Session:
    """A step that fails or is interrupted changes nothing, as `view` is replaced last."""

    def __init__(self, inputs: Inputs, out: Path, resume: str | Path | None = None) -> None:
        self.inputs, self.out = inputs, out
        self.notice = ""
        """What the last step did that was not asked for, or where it wrote."""
        self.experiments: dict[str, Experiment] = {}
        self._exports: dict[tuple[str, str], Path] = {}
        self._autosaved: str | None = None
        if resume is not None:
            self.resume(resume)
            return
        label = inputs.settings.labels[0]
        model, reranker = next(iter(inputs.models(label))), next(iter(inputs.rerankers))
        first = State(dataset=label, model=model, reranker=reranker)
        usable, reasons = self._experiment(label).nearest_usable(first)
        self._enter(usable.but(relevant=inputs.settings.relevant, visits={}))
        if inputs.own_model or inputs.own_reranker:
            self.notice = " ".join(reasons.values())
        if (own := inputs.own_model) and own.fitted and own is not self.view.model:
            self.notice = (
                f"A copy of your model was trained on the training part of {label}. "
                "To use it as it is, pass its test set too."
            )

    @property
    def state(self) -> State:
        """What was chosen. The view's own state differs where the data or model rules that out."""
        return self.view.chosen

    def choose(self, **choices: Any) -> None:
        """Change the dataset, model, reranker or what is relevant."""
        state = self.state.switched(**choices)
        if choices.keys() != {"reranker"}:  # the other lines would all have to be computed again
            state = state.but(traced={})
        _, obstacles = self._experiment(state.dataset).nearest_usable(state)
        if refused := choices.keys() & obstacles.keys():
            raise SettingsError(f"{obstacles[refused.pop()]} Nothing has changed.")
        self._enter(state)

    def adjust(self, method: str, **values: Value) -> None:
        changes = self.state.settings.get(method, {}) | values
        self._enter(self.state.but(settings=self.state.settings | {method: changes}))

    def trace(self) -> None:
        """Draw the re-ranker's trade-off line again, through its current settings."""
        line = {self.view.state.reranker: self.view.changes}
        self._enter(self.state.but(traced=self.state.traced | line))

    def remove_line(self, reranker: str) -> None:
        self._enter(self.state.but(traced=without(self.state.traced, reranker)))

    def pick_user(self, user: Any) -> None:
        users = self.view.experiment.train.users
        self._enter(self.state.with_visit(user=str(users.ids[users.rows(user)[0]])))

    def step_user(self, step: int) -> None:
        """Go to a neighbouring test user."""
        users = self.view.experiment.test.users
        self.pick_user(users.ids[(users.find(self.view.state.visit.user)[0] + step) % len(users)])

    def give(self, item: Any, given: Feedback | None, refine: bool = True) -> None:
        """Rate or answer an item, in place of any earlier feedback on it. None takes that back."""
        item, visit = str(item), self.state.visit
        feedback = without(visit.feedback, item) | ({} if given is None else {item: given})
        refined = feedback if refine else visit.refined
        self._enter(self.state.with_visit(feedback=feedback, refined=refined))

    def refine(self) -> None:
        self._enter(self.state.with_visit(refined=self.state.visit.feedback))

    def switch(self, component: str, is_on: bool) -> None:
        off = {*self.state.switched_off, component} - ({component} if is_on else set())
        self._enter(self.state.but(switched_off=sorted(off)))

    def start_again(self) -> None:
        if self.state.visit.feedback:
            kept = self._set_aside()
            self._enter(self.state.with_visit(feedback={}, refined={}))
            self.notice = kept

    def save(self, path: str | Path | None = None) -> Path:
        if path is None:
            path = states.write_numbered(self.view.as_json, self.out, "state")
        elif states.is_free(path := Path(path).expanduser(), self.view.as_json):
            write_text(path, self.view.as_json)
        else:
            raise SettingsError(f"{path} already holds something else. Choose another name.")
        self.notice = f"Saved as {path}"
        return path

    def export_once(self, style: str) -> None:
        """The second click of a double click finds its export already made."""
        folder = self._exports.get((self.view.as_json, style))
        if not (folder and folder.exists()):
            folder = self._exports[self.view.as_json, style] = export(self.view, self.out, style)
        self.notice = f"Exported to {folder}"

    def resume(self, path: str | Path, to_ratings: bool = False) -> None:
        """Return to as much of a saved state as applies to this explorer's data."""
        saved = states.read(Path(path).expanduser())
        state = self._on_own_data(saved.state, to_ratings)
        notices = [f"Resumed {saved.path.name}."]
        if other := saved.state.rating_count - state.rating_count:
            notices.append(f"Left out {other} of your ratings, which match no item of this data.")
        if hasattr(self, "view") and self.state.rating_count and self.state != state:
            notices.append(self._set_aside())
        self._enter(state)
        if self.view.listed != saved.listed and not to_ratings:
            notices.append("The data, a model or poprec has changed since, so the lists differ.")
        self.notice = "\n".join([*notices, self.notice]).strip()

    def last_with_ratings(self) -> SavedState | None:
        """The newest saved state that is known to hold ratings of this explorer's data."""
        for saved in states.saved_in(self.out):
            state = self._on_own_data(saved.state, to_ratings=True)
            if state.rating_count and saved.state.fingerprint:
                return saved._replace(state=state)
        return None

    def _on_own_data(self, saved: State, to_ratings: bool) -> State:
        """The state with the visits that apply here, and with `to_ratings` on data that has any."""
        here = {label: self.inputs.fingerprint(label) for label in self.inputs.datasets}
        labels = [label for label in (saved.dataset, *self.inputs.settings.labels) if label in here]
        same = [label for label in labels if saved.fingerprint in ("", here[label])]
        keys = [*here.values(), *(here if same else [])]
        visits = without(saved.visits, *saved.visits.keys() - keys)
        for visit in without(saved.visits, *keys).values():
            label = max(labels, key=lambda label: self.inputs.origin(label) == visit.origin)
            with suppress(DataError):  # a file that cannot be read has no items
                valid = self._experiment(label).still_valid(visit)
                both = [visits.get(here[label], valid), valid]
                visits[here[label]] = max(both, key=lambda visit: bool(visit.feedback))
        state = saved.but(dataset=(same or labels)[0], visits=visits)
        options = [state.switched(dataset=each, fingerprint=here[each]) for each in same + labels]
        return max(options, key=lambda each: to_ratings and bool(ratings_in(each.visit.feedback)))

    def _autosave(self) -> Path:
        """Replace only what this explorer wrote last, so that two never overwrite each other."""
        path = states.write_numbered(self.view.as_json, self.out, "autosave", self._autosaved)
        self._autosaved = self.view.as_json
        return path

    def _set_aside(self) -> str:
        """Leave the feedback in its file, and let the next autosave start another."""
        path, self._autosaved = self._autosave(), None
        return f"Your earlier ratings and answers are kept in {path.name}."

    def _experiment(self, label: str) -> Experiment:
        if label not in self.experiments:
            self.experiments[label] = Experiment(self.inputs, label)
        return self.experiments[label]

    def _enter(self, state: State) -> None:
        experiment = self._experiment(state.dataset)
        self.view = View(experiment, experiment.marked(state))
        self.notice = self.view.notice
        if state.rating_count or self._autosaved:
            try:
                self._autosave()
            except OSError as error:
                self.notice = f"Your ratings cannot be saved in {self.out}: {error.strerror}."
