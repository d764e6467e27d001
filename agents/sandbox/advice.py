"""What to do about a system on which bubblewrap fails."""

from pathlib import Path


def advice(failure: str) -> str:
    if "Unknown option" in failure:
        fix = "Upgrade it to 0.8 or later."
    elif Path("/.dockerenv").exists() or Path("/run/.containerenv").exists():
        flags = " ".join(f"--security-opt {name}=unconfined" for name in ("seccomp", "apparmor", "systempaths"))
        fix = f"Start this container with `{flags}`."
    elif Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns").exists():
        fix = "Install the AppArmor profile deploy/bwrap.apparmor, as docs/deploy.md shows."
    else:
        fix = "Allow user namespaces: `sysctl user.max_user_namespaces=15000`."
    return f"bubblewrap does not work here ({' '.join(failure.split())}). {fix}"
