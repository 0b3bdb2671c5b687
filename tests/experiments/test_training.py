import numpy as np
import pytest

import tinygrad_hw as tg
from tinygrad_hw import nn, optim
from tinygrad_hw.experiments.training import Convergence, DivergenceError, History, fit, predict, validation
from tinygrad_hw.experiments.training.metrics import at_least
from tinygrad_hw.nn import functional as F

X = np.random.default_rng(0).normal(size=(22, 3))
QUANTITIES = X @ [[1.0], [-2.0], [0.5]]
CLASSES = X.argmax(axis=1)
BINARY = (QUANTITIES > 0).astype(float)

both_modes = pytest.mark.parametrize("compiled", [False, True], ids=["eager", "compiled"])


def line(outputs=1):
    return nn.Linear(3, outputs, bias=False, dtype=tg.float64)


def fit_line(model, rate=0.05, x=X, y=QUANTITIES, loss=F.mse_loss, **options):
    options = {"epochs": 3, "compiled": False, **options}
    return fit(model, loss, optim.SGD(model.parameters(), rate), x, y, **options)


@both_modes
@pytest.mark.parametrize("batch_size", [None, 1, 8, 1000])
def test_it_follows_gradient_descent_written_in_numpy(batch_size, compiled):
    model, size, epochs = line(), batch_size or len(X), 103  # The last run of full-batch epochs is short.
    w, expected = model.weight.numpy().T, []
    for _ in range(epochs):
        squares = 0
        for start in range(0, len(X), size):
            x, y = X[start : start + size], QUANTITIES[start : start + size]
            squares += ((x @ w - y) ** 2).sum()
            w = w - 0.001 * 2 * x.T @ (x @ w - y) / len(x)
        expected.append(squares / len(X))

    history = fit_line(model, 0.001, epochs=epochs, batch_size=batch_size, compiled=compiled)
    np.testing.assert_allclose(history.loss, expected, rtol=1e-10)
    np.testing.assert_allclose(model.weight.numpy().T, w, rtol=1e-10)
    assert history.accuracy == [] and not history.stopped_early


def test_compiled_equals_eager_with_dropout_shuffling_a_schedule_and_validation():
    def run(compiled):
        tg.manual_seed(1)
        model = nn.Sequential(nn.Linear(3, 8), nn.GELU(), nn.Dropout(0.2), nn.Linear(8, 3)).double()
        optimizer = optim.AdamW(model.parameters(), 0.05)
        schedule = optim.lr_scheduler.CosineAnnealingLR(optimizer, 100)
        options = {
            "batch_size": 8,
            "shuffle": True,
            "scheduler": schedule,
            "validation": (X[:5], CLASSES[:5]),
        }
        history = fit(model, F.cross_entropy, optimizer, X, CLASSES, epochs=20, compiled=compiled, **options)
        assert schedule.last_epoch == 60 and history.accuracy[-1] > 0.8
        assert history.validation_loss[-1] == F.cross_entropy(predict(model, X[:5]), CLASSES[:5]).item()
        return [history.loss, history.accuracy, history.validation_loss, history.validation_accuracy]

    np.testing.assert_allclose(run(compiled=True), run(compiled=False), rtol=1e-8)


def test_shuffling_takes_every_row_once_in_a_new_order():
    seen = []

    def noting(output, target):
        seen.append(target.item())
        return F.mse_loss(output, target)

    fit_line(line(), loss=noting, epochs=2, batch_size=1, shuffle=True)
    first, second = seen[: len(X)], seen[len(X) :]
    assert first != second and sorted(first) == sorted(second) == sorted(QUANTITIES[:, 0])


@pytest.mark.parametrize(
    ("loss", "last", "judge", "answer"),
    [
        (nn.BCELoss(), nn.Sigmoid(), None, lambda z: z >= 0),
        (F.binary_cross_entropy, nn.Sigmoid(), None, lambda z: z >= 0),
        (nn.BCEWithLogitsLoss(), nn.Identity(), None, lambda z: z >= 0),
        (F.mse_loss, nn.Identity(), at_least(0.3), lambda z: z >= 0.3),
    ],
)
def test_binary_accuracy_reads_the_output_as_the_loss_does(loss, last, judge, answer):
    model = nn.Sequential(line(), last)
    expected = np.mean(answer(predict(model[0], X)) == BINARY)
    assert fit_line(model, y=BINARY, loss=loss, judge=judge).accuracy[0] == pytest.approx(expected)


def test_accuracy_counts_rows_and_not_batches():
    model = line(3)
    expected = np.mean(predict(model, X).argmax(axis=1) == CLASSES)
    history = fit_line(model, 0, y=CLASSES, loss=nn.EuclideanLoss(), batch_size=21)
    assert history.accuracy == pytest.approx([expected] * 3)


def test_whole_number_quantities_are_not_taken_for_classes():
    assert fit_line(line(), y=QUANTITIES.astype(int)).accuracy == []


@both_modes
def test_it_stops_at_the_first_epoch_that_has_converged(compiled):
    model, twin, noisy = line(), line(), QUANTITIES + np.sin(X[:, :1] * 9)
    twin.load_state_dict(model.state_dict())
    history = fit_line(model, y=noisy, epochs=1000, stop=Convergence(1e-3), compiled=compiled)
    changes = np.abs(np.diff(history.loss)) / history.loss[1:]
    assert history.stopped_early and changes[-1] < 1e-3 <= changes[:-1].min()
    fit_line(twin, y=noisy, epochs=history.epochs)
    np.testing.assert_allclose(model.weight.numpy(), twin.weight.numpy(), rtol=1e-10)


def test_convergence_waits_for_its_first_epoch_and_accepts_a_loss_of_0():
    assert fit_line(line(), rate=0, epochs=50, stop=Convergence(0.1, min_epochs=7)).epochs == 7
    assert Convergence(1e-3)(History(loss=[0.0, 0.0]))


@both_modes
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("batch_size", [None, 8])
def test_divergence_is_an_error_that_leaves_everything_as_it_was(batch_size, compiled):
    model = line()
    optimizer, weight = optim.SGD(model.parameters(), 1e3, momentum=0.5), model.weight.numpy()
    schedule = optim.lr_scheduler.ExponentialLR(optimizer, 1.01)
    options = {"batch_size": batch_size, "scheduler": schedule, "compiled": compiled}
    with pytest.raises(DivergenceError, match=r"in epoch \d+; lower the learning rate"):
        fit(model, F.mse_loss, optimizer, X, QUANTITIES, epochs=1000, **options)
    assert (model.weight.numpy() == weight).all()
    assert not optimizer.state[model.weight]["momentum_buffer"].numpy().any()
    assert (optimizer.lr, schedule.last_epoch) == (1e3, 0)


def test_weights_spoilt_by_the_last_step_are_noticed():
    with pytest.raises(DivergenceError, match="weight was not finite after epoch 1"):
        fit_line(line(), rate=1e308, y=100 * QUANTITIES, epochs=1)


def test_dropout_is_on_for_training_only_and_the_mode_is_put_back():
    model = nn.Sequential(nn.Dropout(1.0), line()).eval()
    history = fit_line(model, validation=(X, QUANTITIES))
    assert history.loss[0] == pytest.approx(np.mean(QUANTITIES**2))
    assert history.validation_loss[0] == pytest.approx(np.mean((predict(model[1], X) - QUANTITIES) ** 2))
    assert not model[0].training
    assert predict(model.train(), X).any() and model[0].training


def test_progress_is_reported_up_to_the_last_epoch():
    reported = []
    fit_line(line(), epochs=205, on_progress=lambda history: reported.append(history.epochs))
    assert reported == [*range(3, 205, 3), 205]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epochs": 0}, "epochs must be at least 1"),
        ({"batch_size": 0}, "batch_size must be at least 1"),
        ({"y": QUANTITIES[:5]}, r"shape \(22, 3\) and the targets \(5, 1\)"),
        ({"x": X[:0], "y": QUANTITIES[:0]}, "at least one"),
        ({"x": np.where(X[4, 2] == X, np.nan, X)}, r"training inputs hold nan at \[4, 2\]"),
        ({"validation": (X, QUANTITIES + np.inf)}, "validation targets hold inf"),
        ({"loss": nn.MSELoss("none")}, "the loss must be one number"),
    ],
)
def test_bad_arguments_are_named_before_anything_changes(options, message):
    model = line()
    weight = model.weight.numpy()
    with pytest.raises(ValueError, match=message):
        fit_line(model, **options)
    assert (model.weight.numpy() == weight).all()


@both_modes
def test_drop_last_leaves_out_the_short_batch(compiled):
    dropped, cut = line(), line()
    cut.load_state_dict(dropped.state_dict())
    history = fit_line(dropped, batch_size=8, drop_last=True, compiled=compiled)
    assert history == fit_line(cut, x=X[:16], y=QUANTITIES[:16], batch_size=8, compiled=compiled)


def test_a_history_is_carried_on():
    broken, unbroken = line(), line()
    unbroken.load_state_dict(broken.state_dict())
    assert fit_line(broken, epochs=5, history=fit_line(broken, epochs=2)) == fit_line(unbroken, epochs=5)


@pytest.mark.parametrize("branches", [False, True])
def test_validation_is_compiled_once_that_pays_if_it_can_be(branches, monkeypatch):
    class Branching(nn.Linear):
        def forward(self, x):
            return -x if branches and not self.training and x.sum() > 1e9 else super().forward(x)

    def losses(compiled):
        tg.manual_seed(0)
        model = Branching(3, 1, dtype=tg.float64)
        return fit_line(model, epochs=6, validation=(X, QUANTITIES), compiled=compiled).validation_loss

    made, jit = [], tg.jit
    monkeypatch.setattr(validation, "OPS_PER_COMPILATION", 1)
    monkeypatch.setattr(tg, "jit", lambda step: made.append(jit(step)) or made[-1])
    np.testing.assert_allclose(losses(compiled=True), losses(compiled=False), rtol=1e-10)
    assert sum(step.compilations for step in made) == (1 if branches else 2)


@both_modes
@pytest.mark.parametrize("batch_size", [None, 8])
def test_a_model_that_writes_to_its_input_gets_the_same_rows_in_each_epoch(batch_size, compiled):
    model = nn.Sequential(nn.LeakyReLU(0.5, inplace=True), line())
    first, second = fit_line(model, 0, epochs=2, batch_size=batch_size, compiled=compiled).loss
    assert first == second


@both_modes
def test_another_models_optimiser_is_refused(compiled):
    with pytest.raises(ValueError, match="nothing would be trained"):
        fit(
            line(),
            F.mse_loss,
            optim.SGD(line().parameters(), 0.1),
            X,
            QUANTITIES,
            epochs=1,
            compiled=compiled,
        )


@both_modes
def test_the_optimiser_may_hold_only_the_losss_own_weights(compiled):
    scale = nn.Parameter(tg.ones(1))

    def loss(output, target):
        return F.mse_loss(output * scale, target)

    fit(line(), loss, optim.SGD([scale], 0.1), X, QUANTITIES, epochs=1, compiled=compiled)
    assert scale.item() != 1


def test_mistaken_arguments_are_named():
    model = line()
    optimizer = optim.SGD(model.parameters(), 0.1)
    with pytest.raises(ValueError, match="another optimiser"):
        fit_line(model, scheduler=optim.lr_scheduler.StepLR(optimizer, 1))
    with pytest.raises(TypeError, match="the order is"):
        fit(model, F.mse_loss, X, QUANTITIES, epochs=1)
    with pytest.raises(TypeError, match=r"MSELoss\(\)"):
        fit_line(model, loss=nn.MSELoss)
    with pytest.raises(TypeError, match="must be a loss"):
        fit_line(model, loss="mse")
    with pytest.raises(TypeError, match="returned a tuple"):
        fit_line(nn.Sequential(model, lambda x: (x, x)))
    with pytest.raises(TypeError, match="returned None"):
        fit_line(nn.Sequential(model, lambda x: None))
    with pytest.raises(TypeError, match="not a share"):
        fit_line(model, validation=0.2)
    for mistake in (model, model.parameters, nn.Sequential(model)):
        with pytest.raises(TypeError, match=r"model.parameters\(\)"):
            optim.SGD(mistake, 0.1)
