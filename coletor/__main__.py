"""The entry point of the `coletor` command."""

import sys


def main() -> None:
    try:
        from coletor.cli.main import run

        run()
    except KeyboardInterrupt:
        # Ctrl-C during the imports, before a command can handle it.
        sys.exit(130)


if __name__ == "__main__":
    main()
