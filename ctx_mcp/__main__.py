from ctx_mcp.cli import main

main()
