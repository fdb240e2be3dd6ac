name: treemem
description: "treemem: memory that can always be rebuilt, with context for every turn."
