"""Writing frames to an MP4 (H.264) or a GIF, with the ffmpeg that imageio-ffmpeg bundles."""

from __future__ import annotations

import contextlib
import subprocess
import tempfile
from pathlib import Path

import imageio_ffmpeg
import numpy as np

from a3c.errors import RunError, UsageError
from a3c.runs.atomic import replacing

HEIGHT = 480  # pixels that a small picture is scaled up towards, by a whole factor
GIF_FPS = 15


def _encoding(suffix: str, scale: int, fps: float) -> list[str]:
    enlarge = f"scale=iw*{scale}:ih*{scale}:flags=neighbor"
    if suffix == ".gif":  # a palette for each frame, as one for the whole video would hold it all in memory
        palette = "split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1:dither=none"
        return ["-vf", f"fps={min(fps, GIF_FPS)},{enlarge},{palette}", "-f", "gif"]
    even = "pad=ceil(iw/2)*2:ceil(ih/2)*2"
    codec = ["-c:v", "libx264", "-preset", "veryfast", "-crf", "20", "-pix_fmt", "yuv420p"]
    return ["-vf", f"{enlarge},{even}", *codec, "-movflags", "+faststart", "-f", "mp4"]


class Video:
    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in (".mp4", ".gif"):
            raise UsageError(f"--video is {path}, but it must end in .mp4 or .gif.")
        self._path = path
        self._files = contextlib.ExitStack()
        self._ffmpeg: subprocess.Popen[bytes] | None = None

    def _start(self, frame: np.ndarray, fps: float) -> subprocess.Popen[bytes]:
        height, width = frame.shape[:2]
        self._errors = self._files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        temporary = self._files.enter_context(replacing(self._path))
        source = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{width}x{height}", "-r", str(fps), "-i", "-"]
        encoding = _encoding(self._path.suffix.lower(), max(1, HEIGHT // height), fps)
        command = [imageio_ffmpeg.get_ffmpeg_exe(), "-y", "-v", "error", *source, *encoding, f"file:{temporary}"]
        # In its own session, or on Windows its own group, Ctrl-C does not reach it, and we can still finish the file.
        group = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
        return subprocess.Popen(
            command, stdin=subprocess.PIPE, stderr=self._errors, start_new_session=True, creationflags=group
        )

    def show(self, frame: np.ndarray, fps: float) -> bool:
        self._ffmpeg = self._ffmpeg or self._start(frame, fps)
        assert self._ffmpeg.stdin is not None
        try:
            self._ffmpeg.stdin.write(np.ascontiguousarray(frame, np.uint8).tobytes())
        except OSError:  # a broken pipe, which Windows calls an invalid argument
            return False  # `close` says why
        return True

    def close(self) -> None:
        if self._ffmpeg is None:
            return
        with self._files:
            self._ffmpeg.communicate()
            if self._ffmpeg.returncode:
                self._errors.seek(0)
                raise RunError(f"Cannot write {self._path}: {self._errors.read().decode(errors='replace')[-300:]}")
