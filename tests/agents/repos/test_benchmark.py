from benchmarks import checkouts


async def test_cold_and_prepared_checkouts_are_timed(bubblewrap, monkeypatch):
    monkeypatch.setattr("os.sync", lambda: None)  # It would wait for every other test's files.
    rows = await checkouts.measure(lambda folder: checkouts.made_up_project(folder, 20), heartbeat=0.05)
    assert [row[0].split()[0] for row in rows] == ["Cold:", *["Prepared,"] * 4]
