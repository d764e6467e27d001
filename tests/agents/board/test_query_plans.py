"""What runs in every round of claiming must not grow with the board."""

from agents.board import agent_messages


async def test_a_teammate_asked_to_shut_down_finds_its_own_tasks_without_walking_the_backlog(db):
    (step,) = await db.all(f"EXPLAIN QUERY PLAN {agent_messages.INTERRUPTED}", owner="ada")
    assert "owner=?" in step["detail"]
