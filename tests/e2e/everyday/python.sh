# shellcheck shell=bash
python3 - <<'PYTHON'
import concurrent.futures, multiprocessing, subprocess
with multiprocessing.Pool(2) as pool:
    assert sum(pool.map(abs, range(-100, 0))) == 5050
with concurrent.futures.ThreadPoolExecutor(4) as threads:
    assert b"".join(threads.map(lambda n: subprocess.check_output(["printf", str(n)]), range(8))) == b"01234567"
PYTHON
