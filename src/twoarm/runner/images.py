"""From where a task is declared to run to its job's instructions, with each named image fixed to its id."""

from collections.abc import Iterable

from twoarm.environments import engine
from twoarm.environments.protocol import Container, Unavailable
from twoarm.findings import Finding, Refused, counted
from twoarm.study.placement import Placement


def image_ids(names: Iterable[str]) -> dict[str, str]:
    """Refuses if the engine, or one of the images, is not there."""
    if not (names := sorted(names)):
        return {}
    try:
        engine.reach()
    except Unavailable as fault:
        raise Refused(Finding("sandbox_unavailable", f"Containers cannot run: {fault}.")) from None
    ids = {name: found for name in names if (found := engine.image_id(name))}
    if missing := [name for name in names if name not in ids]:
        pulls = "".join(f"\n    docker pull {name}" for name in missing)
        message = f"The engine lacks {counted(len(missing), 'image')}, and twoarm pulls none. First:{pulls}"
        raise Refused(Finding("missing_image", message))
    return ids


def container_of(placement: Placement, image: str, build: str | None) -> Container:
    harbor = placement.harbor
    return Container(
        image=image,
        build=build,
        cpus=placement.cpus,
        memory_mb=placement.memory_mb,
        workdir=harbor.workdir if harbor else None,
        user=harbor.user if harbor else None,
        variables=tuple(sorted(harbor.env.items())) if harbor else (),
        whole=bool(harbor),
    )
