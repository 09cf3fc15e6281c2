"""Write an agent as an ONNX model of one step, with its memory as an input and an output, or as a .dat file.

  python -m a3c.export Pong-v5_1 -o pong.onnx
  python -m a3c.export Pong-v0_1 -o Pong-v0.dat     # --preset classic only: the state dict that older A3C code loads

With no run or file it takes the newest run's best model (of --env and --algo, if given), else a shipped agent.
"""

from __future__ import annotations

from pathlib import Path

from a3c.config.flags import given_settings
from a3c.console import Parser, emit_json, run_command, say
from a3c.errors import UsageError
from a3c.models.choosing import add_choice_flags, open_chosen
from a3c.runs.atomic import write_atomically
from a3c.runs.outputs import check_outputs


def _parser() -> Parser:
    parser = Parser("export", __doc__, "[RUN | FILE] -o FILE [options]")
    add_choice_flags(parser)
    add = parser.add_argument_group("Output").add_argument
    add("-o", "--output", metavar="FILE", type=Path, required=True, help="the .onnx or .dat file to write")
    add("--json", action="store_true", help="print a summary as the last line of standard output")
    return parser


def main() -> None:
    arguments = _parser().parse(None)
    flags = given_settings(arguments)
    suffix = arguments.output.suffix.lower()
    if suffix not in (".onnx", ".dat"):
        raise UsageError(f"The output is {arguments.output}, but it must end in .onnx or .dat.")

    from a3c.interop import dat  # torch: only now, so that --help and mistakes answer at once
    from a3c.interop.onnx import to_onnx
    from a3c.models import loading

    checkpoint, path, which = open_chosen(arguments, flags)
    loading.check_same_task(checkpoint, flags.get("env", checkpoint.settings.env), path)
    check_outputs(arguments.output, inputs=[path, arguments.env_config])
    say(f"Exporting {which} ({path})")
    summary = {"model": path, "output": arguments.output}
    if suffix == ".dat":
        write_atomically(arguments.output, dat.to_state_dict(checkpoint, path))
        say(f"Wrote {arguments.output}. It plays well only on {dat.describe_frames(checkpoint.settings)}.")
    else:
        model, inputs, outputs = to_onnx(loading.restore_policy(checkpoint), checkpoint.spaces, checkpoint.settings)
        write_atomically(arguments.output, model)
        say(f"Wrote {arguments.output}: {', '.join(inputs)} -> {', '.join(outputs)}")
        summary |= {"inputs": inputs, "outputs": outputs}
    if arguments.json:
        emit_json(summary)


if __name__ == "__main__":
    run_command(main)
