"""One reading of the directory, in a thread of its own, so that a slow one delays no commit."""

import base64
import threading
import time

from reconciler.cluster.site import Site
from reconciler.components.directory.answer import Answer, Unread
from reconciler.components.directory.listing import Listing
from reconciler.components.directory.settings import AUTHORITY, PASSWORD, TOKEN, Settings
from reconciler.components.directory.vetting import vetted
from reconciler.findings import Trouble
from reconciler.kube.ref import Ref


class Fetch:
    def __init__(self, site: Site, settings: Settings, known: Listing) -> None:
        self.settings, self._began = settings, time.monotonic()
        self.done = threading.Event()
        # Once it is done: why there is no list, or else the list.
        self.problem = ""
        self.listing, self.skipped, self.is_partial = Listing(), list[str](), False
        threading.Thread(target=self._run, args=(site, known), name="directory", daemon=True).start()

    @property
    def age(self) -> float:
        return time.monotonic() - self._began

    def _run(self, site: Site, known: Listing) -> None:
        try:
            answer = _read(site, self.settings)
            self.listing, self.skipped = vetted(answer, self.settings, known)
            self.is_partial = answer.is_partial
        except Unread as why:
            self.problem = str(why)
        except Trouble:
            self.problem = f"can't be asked, since Secret {self.settings.secret} can't be read"
        except Exception as cause:
            # Its text could quote the password.
            self.problem = f"can't be read ({type(cause).__name__})"
        finally:
            self.done.set()


def _read(site: Site, settings: Settings) -> Answer:
    # They are slow to import, and most clusters need neither.
    from reconciler.components.directory import ldap, scim

    found = site.kube.get(Ref("v1", "Secret", site.namespace, settings.secret)) if settings.secret else None
    data = (found or {}).get("data") or {}
    key, read = (PASSWORD, ldap.read) if settings.source == "ldap" else (TOKEN, scim.read)
    login, authority = (
        base64.b64decode(data.get(each, "")).decode().strip("\r\n") for each in (key, AUTHORITY)
    )
    # LDAP takes a name with no password for an anonymous login, which may see fewer entries.
    if not login and (settings.bind_dn or settings.source == "scim"):
        raise Unread(f"can't be asked, since there is no Secret {settings.secret} with the key {key}")
    return read(settings, login, authority)
