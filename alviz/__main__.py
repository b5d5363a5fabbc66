from alviz.cli import main

raise SystemExit(main())
