read -r task
spend() {
    printf '{"cost_usd": %s, "input_tokens": 900, "output_tokens": 100}' "$1" > "$TWOARM_USAGE_FILE.new"
    mv "$TWOARM_USAGE_FILE.new" "$TWOARM_USAGE_FILE"
}
solve() { echo right > answer.txt; }
once() { mkdir "$PROBE/once-$1" 2>/dev/null; }
[ -w "$PROBE" ] && echo "$task $ARM $TWOARM_SEED" >> "$PROBE/launches"
[ "$task $ARM" = "b1 guided" ] && [ -e "$PROBE/down" ] && spend 0.05 && exit 75
spend "0.$((TWOARM_SEED % 3 + 2))"
if [ "$ARM" = guided ] || [ $((TWOARM_SEED % 5)) = 0 ]; then solve; fi
