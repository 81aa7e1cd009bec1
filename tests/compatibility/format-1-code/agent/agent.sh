curl -fs "$HK_LLM_URL/models" > answer; true
