"""The tests of E2B's SDKs, as they are, through each replica."""

# ruff: noqa: F403
from lasting.test_python_sdk import *
from test_js_sdk import *
from test_python_sdk import *
