"""The shared board: tasks, how they are claimed, and how they wait and end."""

from agents.board.permissions import Principal
from agents.board.requests import NewRequest, Request, Terms
from agents.board.task import Task

__all__ = ["NewRequest", "Principal", "Request", "Task", "Terms"]
