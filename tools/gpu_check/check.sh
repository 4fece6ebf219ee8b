#!/bin/sh
# The archive's one command. It builds fuser's C module, and passes its arguments to `gpu_check all`.
set -eu
root=$(cd "$(dirname "$0")" && pwd)
python=${PYTHON:-python3}

ask() { "$python" -c "import numpy, sysconfig; print($1)"; }

wanted=$(cat "$root/site/python-version")
found=$(ask "sysconfig.get_python_version()")
if [ "$found" != "$wanted" ]; then
  echo "error: this archive is for Python $wanted, but $python is $found; set PYTHON, or pack with --python $found" >&2
  exit 2
fi

runtime=$root/python/fuser/runtime
module=$runtime/_native$(ask "sysconfig.get_config_var('EXT_SUFFIX')")
if [ ! -f "$module" ]; then
  "${CC:-cc}" -std=gnu11 -O2 -shared -fPIC -fvisibility=hidden -pthread -o "$module" "$runtime"/native/*.c \
    -I "$(ask "sysconfig.get_path('include')")" -I "$(ask "numpy.get_include()")"
fi

PYTHONPATH=$root/python:$root/site${PYTHONPATH:+:$PYTHONPATH} exec "$python" -m fuser.tools.gpu_check all "$@"
