from benchmarks import checkouts


async def test_cold_and_prepared_checkouts_are_timed(bubblewrap):
    rows = await checkouts.measure(20)
    assert [row[0].split()[0] for row in rows] == ["Cold:", "Prepared,", "Prepared,"]
