"""Runs in xterm, and reports on xterm's own output what is typed."""
import codecs
import json
import os
import termios

reports = os.fdopen(os.open(f"/proc/{os.getppid()}/fd/1", os.O_WRONLY), "w")


def report(name, value):
    print(json.dumps([name, value]), file=reports, flush=True)


mode = termios.tcgetattr(0)
mode[3] &= ~(termios.ICANON | termios.ECHO)
termios.tcsetattr(0, termios.TCSANOW, mode)
report("ready", "yes")

decoder, text = codecs.getincrementaldecoder("utf-8")("replace"), ""
while data := os.read(0, 65536):
    text += decoder.decode(data)
    report("text", text)
