"""`drivewm scenarios mine`."""

from pathlib import Path
from typing import Any

from drivewm.api.config import check_at_least, choose_device, find_run
from drivewm.core.errors import InputError
from drivewm.core.files import claim, digest, exclusive, write_json
from drivewm.core.parallel import Workers
from drivewm.core.progress import track
from drivewm.data.readers import open_data
from drivewm.lidar.embedding import scan_embedding
from drivewm.lidar.loading import load_jepa
from drivewm.report.gallery import write_gallery
from drivewm.report.moments import film_moment
from drivewm.scenarios.mining import Survey, most_alike, most_surprising
from drivewm.world.context import check_frame, log_among

FORMAT, VERSION = "drivewm-moments", 1
SURPRISE = "Surprise is by how much the world model's chance of a crash rose in the second before the moment."
LIKENESS = "Likeness is the cosine between the scans' JEPA embeddings."


def mine_scenarios(
    data: str | Path,
    *,
    out: str | Path = "out/mine",
    like: str | None = None,
    top: int = 20,
    video: bool = True,
    model: str | Path | None = None,
    limit: int | None = None,
    device: str = "auto",
    workers: int = 1,
) -> dict[str, Any]:
    """The most surprising moments of a data set, or those most `like` the one at "LOG:FRAME". A rerun resumes."""
    check_at_least(1, top=top, limit=limit, workers=workers)
    run, every, out, device = find_run(model), open_data(data).logs, Path(out), choose_device(device)
    survey = Survey(run, device, like is not None, out / "cache")
    if like is not None:
        name, _, frame = like.rpartition(":")
        if not (name and frame.strip().isdecimal()):
            raise InputError(f"--like {like}: expected LOG:FRAME, such as {every[0].name}:0")
        own = log_among(every, name.strip(), data), int(frame)
        check_frame(*own)
        wanted = scan_embedding(load_jepa(run).to(device), *own)
    # Each question has its own folder, and all share the cache.
    measure, asked = ("likeness", f"like-{digest(like)[:8]}") if like else ("surprise", "surprise")
    with exclusive(out, "cache", asked), Workers(workers) as pool:
        claim(out, "mine.json", {"format": FORMAT}, owned=("cache", asked))
        paths = survey.of(every[:limit], pool)
        moments = most_alike(paths, wanted, own, top) if like else most_surprising(paths, top)
        rows = [
            {
                "log": log.name,
                "frame": n,
                "time": round(float(log.times[n]), 3),
                measure: round(score, 4),
                "caption": log.caption(n),
            }
            for score, log, n in moments
        ]
        write_json(
            out / asked / "moments.json", {"format": FORMAT, "version": VERSION, "like": like, "moments": rows}
        )
        result = {
            measure: {f"{row['log']}:{row['frame']}": row[measure] for row in rows},
            "out": str(out / asked / "moments.json"),
        }
        if video:
            films = (
                film_moment(each, out / asked / f"{paths[each.log].stem}-{each.frame}.mp4") for each in moments
            )
            clips, title = (
                list(track(films, "filming", len(moments))),
                f"Moments like {like}" if like else "Surprises",
            )
            page = write_gallery(out / asked, title, LIKENESS if like else SURPRISE, clips, measure.title())
            result["gallery"] = str(page)
    return result | {"moments": rows}
