"""A dashboard that serves one test after another: `python reused_dashboard.py PORT`.

Each line of its input is the next test's environment as JSON, and so names a new workspace.
"""

import json
import os
import sys
import threading
from importlib.util import find_spec

import streamlit as st
from streamlit.web.cli import main


def listen(answers):
    for line in sys.stdin:
        settings = json.loads(line)
        os.environ.update(settings)
        for name in set(os.environ) - set(settings):
            del os.environ[name]
        st.cache_data.clear()
        st.cache_resource.clear()
        print("ready", file=answers, flush=True)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=listen, args=[os.fdopen(os.dup(1), "w")], daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    main(["run", find_spec("framegauge.app").origin, f"--server.port={sys.argv[1]}"])
