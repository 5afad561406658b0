"""Runs a command with a throwaway Postgres and Redis: python -m scripts.with_servers COMMAND..."""

import os
import subprocess
import sys

from tests.support.servers import Postgres, Redis

if __name__ == "__main__":
    with Postgres() as postgres, Redis() as redis:
        urls = {"ZONEWARDEN_DATABASE_URL": postgres.create_database(), "ZONEWARDEN_BROKER_URL": redis.url}
        sys.exit(subprocess.run(sys.argv[1:], env=os.environ | urls, check=False).returncode)
