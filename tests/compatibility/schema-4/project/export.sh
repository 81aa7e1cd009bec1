
grep -q rows=500 settings.ini || { echo "ExportError: ledger stops at $(head -1 settings.ini)" >&2; exit 1; }
echo done > built
