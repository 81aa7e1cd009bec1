#!/bin/sh
# Has mini-swe-agent fix what the argument describes.
set -a
. ./.env
MSWEA_CONFIGURED=true
MSWEA_COST_TRACKING=ignore_errors
MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT=1
# Otherwise LiteLLM downloads each of these.
LITELLM_LOCAL_MODEL_COST_MAP=True
LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS=True
LITELLM_LOCAL_AUTOROUTER_PRESETS=True
LITELLM_LOCAL_BLOG_POSTS=True
LITELLM_LOCAL_POLICY_TEMPLATES=True
exec mini --model openai/gpt-4o --task "$1" --yolo --exit-immediately
