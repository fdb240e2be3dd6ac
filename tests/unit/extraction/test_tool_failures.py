"""A call fails by its exit code or its own complaint, and not by what the file that it shows says."""

import json

import pytest

from treemem_core.extraction.tool_failures import failed


@pytest.mark.parametrize(
    "text",
    [
        "class ValidationFailed(Exception)",
        "class ValidationFailed(Exception):\n    pass\n",
        "export class NotFoundError extends Error {}",
        'def pay():\n    raise Declined("payment failed")',
        "import errors\nTIMEOUT_MESSAGE = 'timed out'",
        "     1\terror = 'not found'",
        "src/pay.py:12:    log('payment failed')",
        "diff --git a/x b/x\n-could not\n+cannot",
        "2031-03-04 10:00:01 ERROR connection refused",
        "[10:00:01] ERROR 连接超时",
        "ERROR 2031-03-04 upload failed",
        "Mar  4 10:00:01 host app[7]: worker exited with code 1",
        "INFO started\nERROR payment failed",
        "Exit code: 0\nOutput:\nerror: 3 files could not be cached",
        "Wall time: 1 s\nProcess exited with code 0\nOutput:\nFailed: none",
        "warning: could not find the cache\n[exit code 0]",
        '{"exit_code": 0, "stderr": "error: cache unavailable"}',
        '{"status": "success", "output": "ERROR connection refused"}',
        "Killed 3 stale workers",
        "Segmentation fault handling is described in chapter 4",
        "=== 12 passed in 0.3s ===",
    ],
)
def test_text_that_is_passed_on_or_has_a_good_exit_code_is_a_success(text):
    assert not failed(text)


@pytest.mark.parametrize(
    "text",
    [
        "Segmentation fault",
        "Segmentation fault: 11",
        "404: Not Found",
        "2031-03-04 is sold out",
        "bash: line 1:  4242 Segmentation fault      (core dumped) ./x",
        "2031-03-04 10:00:01 INFO loading\nSegmentation fault (core dumped)",
        "段错误 (核心已转储)",
        "loading\n" * 100 + "Killed\n",
        "panic: index out of range\n" + "goroutine 1\n" * 100,
        "main.c:3:5: error: expected ';'\n" + "note\n" * 100,
        "cc -c a.c\n" * 50 + "make: *** [all] Error 2",
        "collected 9 items\n" * 20 + "=== 1 failed, 8 passed in 0.3s ===",
        "Collecting x\n" * 30 + "ERROR: No matching distribution found for x",
        "Exit code: 139\nOutput:\n" + "fine\n" * 100,
        "<returncode>2</returncode>\n<output>fine</output>",
        "完成\n退出码：1",
        '{"output": "fine", "metadata": {"exit_code": -11}}',
        '[{"stdout": "", "outcome": {"exit_code": 0}}, {"stdout": "", "outcome": {"exit_code": 1}}]',
    ],
)
def test_a_crash_or_a_bad_exit_code_is_a_failure(text):
    assert failed(text)


@pytest.mark.parametrize(
    ("tool", "command", "text", "is_failure"),
    [
        ("tail", "", "ERROR: connection refused", False),
        ("bash", "tail -n 1 app.log", "ERROR payment failed", False),
        ("bash", "cat crash.log | head", "Segmentation fault", False),
        ("read_file", "", "Failed payments are retried twice.", False),
        ("bash", "./x | tail", "Segmentation fault", True),
        ("bash", "cat a && ./x", "Segmentation fault", True),
        ("bash", "tail app.log", "tail: cannot open 'app.log' for reading", True),
        ("read_file", "", "Error: the path is outside the project", True),
        ("read_file", "", '{"error": "too large"}', True),
        ("read_file", "", "文件不存在", True),
        ("read_scale", "", "Connection refused", True),
    ],
)
def test_a_call_that_shows_a_file_fails_only_if_it_cannot(tool, command, text, is_failure):
    assert failed(text, tool, json.dumps({"command": command})) == is_failure
    assert failed(text, tool, command) == is_failure
