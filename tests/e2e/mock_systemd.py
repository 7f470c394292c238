"""Stands in for systemd's manager on a bus, and prints each call as a line of JSON, with D-Bus's types.

    mock_systemd.py ADDRESS
"""

import json
import sys
from pathlib import Path

import dbus.mainloop.glib
import dbus.service
from gi.repository import GLib

MANAGER = "org.freedesktop.systemd1.Manager"


def note(message, unit, mode, properties):
    typed = {name: [getattr(value, "signature", None) or type(value).__name__, value] for name, value in properties}
    print(json.dumps([message.get_member(), message.get_signature(), unit, mode, typed]), flush=True)


class Manager(dbus.service.Object):
    @dbus.service.method(MANAGER, out_signature="o", message_keyword="message")
    def StartTransientUnit(self, unit, mode, properties, _others, message):
        if "taken" in unit:
            raise dbus.DBusException(f"Unit {unit} already exists.", name="org.freedesktop.systemd1.UnitExists")
        note(message, unit, mode, properties)
        given = dict(properties)
        top = Path("/sys/fs/cgroup")
        scope = (top if (top / "cgroup.procs").exists() else top / "pids") / given["Slice"] / unit
        scope.mkdir(parents=True)
        (scope / "cgroup.procs").write_text(str(int(given["PIDs"][0])))
        return "/org/freedesktop/systemd1/job/1"

    @dbus.service.method(MANAGER, message_keyword="message")
    def SetUnitProperties(self, unit, until_reboot, properties, message):
        note(message, unit, until_reboot, properties)


bus = dbus.bus.BusConnection(sys.argv[1], mainloop=dbus.mainloop.glib.DBusGMainLoop())
manager = Manager(bus, "/org/freedesktop/systemd1")
bus.request_name("org.freedesktop.systemd1")
GLib.MainLoop().run()
