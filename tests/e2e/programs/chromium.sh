# Headless Chromium loads a page from the sandbox's loopback, runs its script and takes a screenshot.
# needs: chromium python3
echo '<body><script>document.body.style.background = "rgb(1, 128, 255)"</script>' >index.html
python3 -um http.server 0 --bind 127.0.0.1 >server.log 2>&1 &
await grep -q ' port ' server.log
port=$(grep -oP ' port \K[0-9]+' server.log)

# Chromium's own sandbox needs namespaces, which guests do not have.
chromium --headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --user-data-dir="$(mktemp -d)" --window-size=400,300 \
    --screenshot=page.png "http://127.0.0.1:$port/"
python3 - <<'END'
import zlib
picture = open("page.png", "rb").read()
rows = zlib.decompressobj().decompress(picture[picture.index(b"IDAT") + 4:], 16)
assert rows[1:4] == bytes([1, 128, 255]), rows
END
kill $!
