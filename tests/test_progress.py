from amsler import progress


def test_long_work_is_announced_early_and_short_work_not_at_all(monkeypatch):
    now, said = [0.0], []
    monkeypatch.setattr(progress.time, "monotonic", lambda: now[0])
    monkeypatch.setattr(progress, "say", lambda text: said.append((now[0], text)))
    for _ in progress.track(range(10), "Short", 10):
        now[0] += 1
    assert not said
    for step in progress.track(range(600), "Long", 600, repeats=5):
        now[0] += 1 if step else 4
    assert said[0] == (21, "Long: about 10 min on this machine, and 50 min with the folds that follow.")
