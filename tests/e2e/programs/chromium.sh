# Headless Chromium loads a page, runs its script and takes a screenshot.
# needs: chromium python3
echo '<body><script>document.body.style.background = "rgb(1, 128, 255)"</script>' >index.html

# Chromium's own sandbox needs namespaces, which guests do not have. The resolver rule and chromium.json, which
# takes IPv6 away, keep it from even asking for its maker's hosts.
chromium --headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --user-data-dir="$(mktemp -d)" --window-size=400,300 \
    --screenshot=page.png --host-resolver-rules='MAP * ~NOTFOUND' \
    "file://$PWD/index.html"
python3 - <<'END'
import zlib
picture = open("page.png", "rb").read()
rows = zlib.decompressobj().decompress(picture[picture.index(b"IDAT") + 4:], 16)
assert rows[1:4] == bytes([1, 128, 255]), rows
END
