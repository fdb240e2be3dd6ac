"""Implements the demo's agents. Each runs as a process of its own."""

import json
import os
import signal
import sys
import time
from dataclasses import dataclass

from treemem import Memory

AGENTS = 8
EVENTS_EACH = 1250
CUSTOMERS = 25
_ITEMS = ["monitor", "desk", "keyboard", "chair", "printer", "显示器", "办公桌", "键盘", "打印机"]


@dataclass(frozen=True)
class Purchase:
    """Holds the script of one purchasing task, in one language."""

    space: str
    task: str
    stages: tuple[str, str]
    constraints: dict[str, str]
    results: tuple[str, str]
    preference: str
    new_budget: str
    headings: tuple[str, ...]


PURCHASES = {
    "zh": Purchase(
        "张三",
        "采购任务",
        ("需求确认", "供应商比价"),
        {"category": "品类办公设备", "budget": "预算5000元以内", "place": "交付地上海"},
        ("供应商A 4200元 次日达", "供应商B 3800元 三日后达"),
        "倾向B，但要先确认质保",
        "预算4500元以内",
        ("## 约束", "## 结果", "## 偏好"),
    ),
    "en": Purchase(
        "alice",
        "purchase",
        ("requirements", "compare suppliers"),
        {
            "category": "Office equipment only",
            "budget": "Budget is at most 5000",
            "place": "Deliver to Shanghai",
        },
        ("Supplier A: 4200, next day", "Supplier B: 3800, three days"),
        "Leaning to B, but check the warranty first",
        "Budget is at most 4500",
        ("## Constraints", "## Results", "## Preferences"),
    ),
}


def customer(number: int) -> str:
    """Returns the name of one of the spaces that the writers share."""
    return f"customer-{number % CUSTOMERS}"


def emit(number: int) -> None:
    """Writes to spaces that all the agents share, and prints what the log acknowledged."""
    kafka = "" if number % 2 else None  # every other agent goes through the API
    acknowledged = []
    with Memory("orders", agent=f"agent-{number}", release="demo", kafka=kafka) as memory:
        for start in range(0, EVENTS_EACH, 50):
            with memory.batch():
                for step in range(start, start + 50):
                    space, item = memory.space(customer(step // 10 + number)), _ITEMS[step % len(_ITEMS)]
                    if step % 10 == 0:
                        receipt = space.stage("order", f"round {step // 250}")
                    elif step % 10 < 4:
                        receipt = space.remember(f"{item}: {step % 90 + 10} in stock", task="order", key=item)
                    else:
                        receipt = space.observe(
                            f"Order {step % 200}: one {item}", session=f"chat-{number}", extract=False
                        )
                    acknowledged.append((space.name, receipt))
            time.sleep(0.2)
    print(json.dumps([[space, receipt.position] for space, receipt in acknowledged]))


def buy_and_die(purchase: Purchase) -> None:
    """Works on a task, takes a snapshot, lowers the budget, and then kills its own process."""
    memory, task = Memory(purchase.space, agent="buyer-1"), purchase.task
    memory.stage(task, purchase.stages[0])
    for key, text in purchase.constraints.items():
        memory.remember(text, type="constraint", task=task, key=key)
    memory.stage(task, purchase.stages[1])
    for text in purchase.results:
        memory.remember(text, type="result", task=task)
    memory.remember(purchase.preference, type="preference", task=task)
    memory.snapshot(task, "quotes")
    memory.remember(purchase.new_budget, type="constraint", task=task, key="budget")
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    if sys.argv[1] in PURCHASES:
        buy_and_die(PURCHASES[sys.argv[1]])
    emit(int(sys.argv[1]))
