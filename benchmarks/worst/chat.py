"""Messages, commands, and what the model writes. A function's docstring is its row's name."""

from agents.board.posting import MAX_DEPENDENCIES, MAX_PLAN_TASKS, MAX_TEXT
from agents.runtime.model_choice import MAX_OUTPUT_TOKENS
from benchmarks.worst.scene import AWKWARD, Scene, repeated
from router.outbox.outbox import LONG_ANSWER
from tests.standins.model import Call
from tests.support.crew import ANN

LONGEST_MESSAGE = {"slack": 40_000, "telegram": 4096, "discord": 4000, "whatsapp": 4096}
LONGEST_OUTPUT = MAX_OUTPUT_TOKENS * 4


async def first_use(scene: Scene) -> None:
    """Connecting to four platforms, loading the model's SDK, and the first answer on each"""
    for chat in scene.chats:
        await scene.lead(chat=chat)


async def messages(scene: Scene) -> None:
    """The longest message of each platform, of awkward text"""
    for chat in scene.chats:
        for piece in (*AWKWARD, "<@U1> ", "@a (") if chat.name == "slack" else ("<", "<@1> "):
            await scene.lead(text=repeated(piece, scene.size(LONGEST_MESSAGE[chat.name] - 50)), chat=chat)


async def commands(scene: Scene) -> None:
    """Commands with 40,000 characters of awkward arguments"""
    for name in ("task", "tasks", "search", "schedule", "run health", "skills", "show", "audit", "hosts allow", "help"):
        for piece in (" ", "a ", "a-", '"', "![", "語"):
            await scene.command(f"{name} {repeated(piece, scene.size(39_900))}")


async def answers(scene: Scene) -> None:
    """Answers of 20,000 characters of awkward Markdown, on each platform"""
    for chat in scene.chats:
        for piece in AWKWARD[:5]:
            await scene.lead(answer=repeated(piece, scene.size(LONG_ANSWER - 50)), chat=chat)


async def long_answer(scene: Scene) -> None:
    """An answer of 64,000 tokens that arrives all at once"""
    await scene.lead(answer=repeated("_é_ ", scene.size(LONGEST_OUTPUT)))
    task = await scene.teammate(answer=repeated("_é_ ", scene.size(LONGEST_OUTPUT)))
    await scene.command(f"show {task.id}")


async def long_call(scene: Scene) -> None:
    """A tool call of 64,000 tokens that arrives all at once"""
    await scene.teammate(Call("write_file", path="a.txt", content=repeated("one two\n", scene.size(LONGEST_OUTPUT))))


async def long_task(scene: Scene) -> None:
    """Tasks of 100,000 characters through the API, and a search that finds them"""
    for piece in ("<", " ", "語", "a.b ", "!["):
        text = f"TOK1 deploy {repeated(piece, scene.size(MAX_TEXT - 20))}"
        async with scene.http.post(f"{scene.web}/api/tasks", json={"text": text}) as response:
            task = await scene.completed((await response.json())["id"])
        await scene.command(f"show {task.id}")
    await scene.command("search deploy")
    await scene.page("/tasks?q=deploy")


async def plan(scene: Scene) -> None:
    """A plan of 1,000 tasks with 10,000 dependencies: posting, showing and cancelling it"""
    keys, each = [f"{number:x}" for number in range(scene.size(MAX_PLAN_TASKS))], MAX_DEPENDENCIES // MAX_PLAN_TASKS
    layers = [keys[max(at // each - 1, 0) * each : at // each * each] for at in range(len(keys))]
    steps = [{"key": key, "text": "Wait.", "after": after} for key, after in zip(keys, layers, strict=True)]
    scene.model.on("Wait.", Call("ask_person", question="Now?"), agent="teammate")
    scene.model.on("Make a plan", Call("post_plan", title="Large", tasks=steps), "Posted.", agent="lead")
    scene.chats[0].mention(ANN, "Make a plan")
    number = await scene.wait(lambda: scene.db.value("SELECT id FROM tasks WHERE title = 'Large'"))
    await scene.page(f"/tasks/{number}")
    await scene.command(f"show {number}")
    await scene.command(f"cancel {number}")


INPUTS = (messages, commands, answers, long_answer, long_call, long_task, plan)
