read -r task
spend() {
    printf '{"cost_usd": %s, "input_tokens": 900, "output_tokens": 100}' "$1" > "$TWOARM_USAGE_FILE.new"
    mv "$TWOARM_USAGE_FILE.new" "$TWOARM_USAGE_FILE"
}
spend 0.05; echo 7
